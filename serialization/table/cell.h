#pragma once

// What the text of one cell means.

#include <optional>
#include <string>
#include <string_view>

namespace lamina {

/// A finite number as spreadsheets write them, with `decimal` as its mark: 1e-3, +5, 1,234.5, 1 234, 12%, $5 or (5).
std::optional<double> number_in(std::string_view cell, char decimal);

/// Empty, NA and the like.
bool is_missing_text(std::string_view cell);

/// Those, and what could be a category but stands for nothing among numbers, such as a dash.
bool is_missing_number(std::string_view cell);

/// The same for texts that a spreadsheet turns into each other: True and TRUE, or 1 and 1.0.
std::string loose_spelling(std::string_view cell, char decimal);

/// The same for names that differ only in case and in what parts their words: sale_price and Sale Price.
std::string loose_name(std::string_view name);

/// With a space for each no-break space, which looks the same, and with none at the ends.
std::string with_plain_spaces(std::string_view cell);

/// In quotes, short and on one line, for a message.
std::string shown(std::string_view cell);

}  // namespace lamina
