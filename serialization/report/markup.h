#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace lamina {

/// HTML in which only the patterns are markup: every string that fills one is escaped, so users' text stays text.
class Markup {
public:
    /// The values may be numbers, text or other Markup.
    template <size_t length, class... Values>
    Markup& add(const char (&pattern)[length], const Values&... values) {  // NOLINT(*-avoid-c-arrays): only literals.
        text_ += fmt::format(fmt::runtime(std::data(pattern)), safe(values)...);
        return *this;
    }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    template <class Value>
    static auto safe(const Value& value) {
        if constexpr (std::is_arithmetic_v<Value>)
            return value;
        else if constexpr (std::is_same_v<Value, Markup>)
            return std::string_view(value.text_);
        else
            return escaped(value);
    }

    static std::string escaped(std::string_view text) {
        std::string safe_text;
        for (const char letter : text)
            safe_text += std::string_view("&<>\"'").find(letter) == std::string_view::npos
                             ? std::string(1, letter)
                             : fmt::format("&#{};", int{letter});
        return safe_text;
    }

    std::string text_;
};

}  // namespace lamina
