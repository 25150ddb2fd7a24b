#pragma once

// What the sections of a report are made of.

#include <lamina/serialization/report/markup.h>
#include <lamina/serialization/report/report.h>

#include <string>
#include <vector>

namespace lamina {

using TextRows = std::vector<std::vector<std::string>>;

/// The first row holds the headings, and the first `text_columns` are not numbers.
Markup table_card(const std::string& title, const TextRows& rows, size_t text_columns = 1, bool is_wide = false);

/// The charts and tables on one part of the report's assessment.
Markup score_cards(const Report& report, const Assessment::Part& part);

/// Such as "97.3%".
std::string percent(double share);

}  // namespace lamina
