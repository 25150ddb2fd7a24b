#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/tokens.h>

#include <array>
#include <locale>
#include <memory>

namespace lamina {
namespace {

/// What the C library knows of Unicode, whatever the program's own locale.
class Unicode {
public:
    /// Takes the first character off the text.
    [[nodiscard]] wchar_t take(std::string_view& text) const {
        wchar_t letter = static_cast<unsigned char>(text.front());
        const char* end = text.data() + 1;
        if (letter >= ascii) {
            std::mbstate_t state{};
            wchar_t* written = nullptr;
            const std::string_view start = text.substr(0, longest);
            bytes_.in(state, std::to_address(start.begin()), std::to_address(start.end()), end, &letter, &letter + 1,
                      written);
            if (written == &letter || letter > last) fail("the text is not in UTF-8; save it in that encoding");
        }
        text = {end, text.end()};
        return letter;
    }

    void append(std::string& text, wchar_t letter) const {
        std::array<char, longest> spelling{static_cast<char>(letter)};
        char* end = spelling.data() + 1;
        std::mbstate_t state{};
        const wchar_t* read = nullptr;
        if (letter >= ascii)
            bytes_.out(state, &letter, &letter + 1, read, spelling.data(), spelling.data() + longest, end);
        text.append(spelling.data(), end);
    }

    /// Letters, digits, and accents that are written apart from their letters.
    [[nodiscard]] bool is_in_word(wchar_t letter) const {
        return kinds_.is(std::ctype_base::alnum, letter) || (letter >= L'\u0300' && letter <= L'\u036F');
    }

    [[nodiscard]] wchar_t lowered(wchar_t letter) const { return kinds_.tolower(letter); }

    /// Also those that allow no break.
    [[nodiscard]] bool is_space(wchar_t letter) const {
        return kinds_.is(std::ctype_base::space, letter) || letter == L'\u00A0' || letter == L'\u202F';
    }

private:
    using Conversion = std::codecvt<wchar_t, char, std::mbstate_t>;

    static constexpr wchar_t ascii = 128;
    static constexpr wchar_t last = 0x10FFFF;
    static constexpr size_t longest = 4;

    std::locale locale_{"C.UTF-8"};
    const Conversion& bytes_ = std::use_facet<Conversion>(locale_);
    const std::ctype<wchar_t>& kinds_ = std::use_facet<std::ctype<wchar_t>>(locale_);
};

const Unicode& unicode() {
    static const Unicode tables;
    return tables;
}

wchar_t take_character(std::string_view& text) {
    if (text.starts_with("\r\n")) text.remove_prefix(1);
    const wchar_t letter = unicode().take(text);
    if (letter == 0) fail("the text holds a zero byte, so it is not plain UTF-8; save it in that encoding");
    return letter == L'\r' ? L'\n' : letter;
}

/// Takes the rest of a word, in which an apostrophe between letters counts as one.
void complete_word(std::string& word, std::string_view& text) {
    for (std::string_view rest = text; !rest.empty(); text = rest) {
        wchar_t letter = take_character(rest);
        const bool is_joined = (letter == L'\'' || letter == L'\u2019') && !rest.empty();
        if (is_joined) letter = take_character(rest);
        if (!unicode().is_in_word(letter)) return;
        if (is_joined) word += '\'';
        unicode().append(word, unicode().lowered(letter));
    }
}

}  // namespace

std::string_view to_string(TokenUnit unit) { return unit == TokenUnit::Word ? "word" : "character"; }

void split_tokens(std::string_view text, TokenUnit unit, const std::function<void(std::string_view)>& take) {
    const bool by_word = unit == TokenUnit::Word;
    std::string token;
    while (!text.empty()) {
        const wchar_t letter = take_character(text);
        if (by_word && letter != L'\n' && unicode().is_space(letter)) continue;
        token.clear();
        unicode().append(token, by_word ? unicode().lowered(letter) : letter);
        if (by_word && unicode().is_in_word(letter)) complete_word(token, text);
        take(token);
    }
}

void append_token(std::string& text, std::string_view token, TokenUnit unit) {
    const auto is_among = [](char letter, std::string_view set) { return set.find(letter) != std::string_view::npos; };
    const bool follows_closely =
        text.empty() || is_among(text.back(), " \t\n([{") || is_among(token.front(), "\n.,;:!?)]}%");
    if (unit == TokenUnit::Word && !follows_closely) text += ' ';
    text += token;
}

}  // namespace lamina
