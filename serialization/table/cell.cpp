#include <lamina/serialization/table/cell.h>

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace lamina {
namespace {

using Marks = std::initializer_list<std::string_view>;

constexpr std::string_view no_break_space = "\u00A0";
constexpr std::string_view narrow_space = "\u202F";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
char to_lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter; }

bool is_one_of(std::string_view cell, Marks words) {
    return std::ranges::any_of(words,
                               [&](std::string_view word) { return std::ranges::equal(cell, word, {}, to_lower); });
}

bool take_prefix(std::string_view& text, Marks marks) {
    const auto* const found = std::ranges::find_if(marks, [&](auto mark) { return text.starts_with(mark); });
    if (found != marks.end()) text.remove_prefix(found->size());
    return found != marks.end();
}

bool take_suffix(std::string_view& text, Marks marks) {
    const auto* const found = std::ranges::find_if(marks, [&](auto mark) { return text.ends_with(mark); });
    if (found != marks.end()) text.remove_suffix(found->size());
    return found != marks.end();
}

void trim(std::string_view& text) {
    const Marks spaces{" ", no_break_space, narrow_space};
    while (take_prefix(text, spaces) || take_suffix(text, spaces)) {
    }
}

bool take_currency(std::string_view& text) {
    const Marks currencies{"$", "€", "£", "¥", "₹"};
    const bool found = take_prefix(text, currencies) || take_suffix(text, currencies);
    trim(text);
    return found;
}

bool take_minus(std::string_view& text) { return take_prefix(text, {"-", "\u2212"}); }

/// Without the marks between thousands. Each must have three digits after it, so that 1,5 is never 15.
std::string ungrouped(std::string_view text, char decimal) {
    const auto leading_digits = [](std::string_view rest) {
        return static_cast<size_t>(std::ranges::find_if_not(rest, is_digit) - rest.begin());
    };
    const size_t first_group = leading_digits(text);
    const bool is_whole_part = first_group == text.size() || text[first_group] == decimal;
    if (is_whole_part || first_group == 0 || first_group > 3 || text.front() == '0') return std::string(text);

    std::string digits(text.substr(0, first_group));
    text.remove_prefix(first_group);
    const Marks marks{decimal == '.' ? "," : ".", " ", "'", "\u2019", no_break_space, narrow_space};
    for (std::string_view rest = text; take_prefix(rest, marks) && leading_digits(rest) == 3; text = rest) {
        digits += rest.substr(0, 3);
        rest.remove_prefix(3);
    }
    return digits.append(text);
}

std::optional<double> magnitude_in(std::string_view text, char decimal) {
    if (text.empty() || (!is_digit(text.front()) && text.front() != decimal)) return std::nullopt;
    const std::string digits = ungrouped(text, decimal);
    const char* const end = digits.data() + digits.size();
    double value = 0;
    const auto parsed = fast_float::from_chars_advanced(
        digits.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
    return parsed.ec == std::errc{} && parsed.ptr == end && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> number_in(std::string_view cell, char decimal) {
    const auto is_plain = [](char letter) { return is_digit(letter) || letter == '.' || letter == ','; };
    if (const std::string_view rest = cell.substr(cell.starts_with('-') ? 1 : 0); std::ranges::all_of(rest, is_plain)) {
        const std::optional<double> magnitude = magnitude_in(rest, decimal);
        return magnitude && rest.size() < cell.size() ? -*magnitude : magnitude;
    }

    trim(cell);
    const bool has_currency = take_currency(cell);
    const bool is_bracketed = cell.starts_with('(') && cell.ends_with(')');  // An accountant's minus.
    if (is_bracketed) cell = cell.substr(1, cell.size() - 2);
    const bool is_negative = is_bracketed || take_minus(cell);
    if (!is_negative) take_prefix(cell, {"+"});
    if (!has_currency) take_currency(cell);
    const bool is_percent = take_suffix(cell, {"%"});
    trim(cell);

    const std::optional<double> magnitude = magnitude_in(cell, decimal);
    if (!magnitude) return std::nullopt;
    return (is_negative ? -*magnitude : *magnitude) / (is_percent ? 100 : 1);
}

bool is_missing_text(std::string_view cell) {
    return is_one_of(cell, {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"});
}

bool is_missing_number(std::string_view cell) {
    trim(cell);
    return is_missing_text(cell) || is_one_of(cell, {"none", "-nan", "n.a.", ".", "-", "--", "\u2013", "\u2014"});
}

std::string loose_spelling(std::string_view cell, char decimal) {
    if (const std::optional<double> number = number_in(cell, decimal)) return fmt::format("{}", *number);
    std::string lower(cell);
    std::ranges::transform(lower, lower.begin(), to_lower);
    return lower;
}

std::string loose_name(std::string_view name) {
    std::string letters = with_plain_spaces(name);
    std::erase_if(letters,
                  [](char letter) { return std::string_view(" _-\n").find(letter) != std::string_view::npos; });
    std::ranges::transform(letters, letters.begin(), to_lower);
    return letters;
}

std::string with_plain_spaces(std::string_view cell) {
    trim(cell);
    std::string text;
    while (!cell.empty()) {
        const bool is_space = take_prefix(cell, {no_break_space, narrow_space});
        text += is_space ? ' ' : cell.front();
        if (!is_space) cell.remove_prefix(1);
    }
    return text;
}

std::string shown(std::string_view cell) {
    size_t length = std::min<size_t>(cell.size(), 60);
    const auto continues_letter = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; };
    while (length > 0 && length < cell.size() && continues_letter(cell[length])) --length;
    std::string text(cell.substr(0, length));
    std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
    return fmt::format("'{}{}'", text, length < cell.size() ? "..." : "");
}

}  // namespace lamina
