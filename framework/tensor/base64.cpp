#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/base64.h>

#include <array>

namespace lamina {
namespace {

constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto digits = [] {
    std::array<unsigned, 256> table{};
    table.fill(alphabet.size());
    for (unsigned digit = 0; digit < alphabet.size(); ++digit)
        table[static_cast<unsigned char>(alphabet[digit])] = digit;
    return table;
}();

}  // namespace

std::string to_base64(std::span<const std::byte> bytes) {
    std::string text;
    text.reserve((bytes.size() + 2) / 3 * 4);
    unsigned pending = 0;
    unsigned bits = 0;
    for (const std::byte byte : bytes) {
        pending = pending << 8U | std::to_integer<unsigned>(byte);
        for (bits += 8; bits >= 6; bits -= 6) text += alphabet[pending >> (bits - 6) & 63U];
    }
    if (bits > 0) text += alphabet[pending << (6 - bits) & 63U];
    text.append((4 - text.size() % 4) % 4, '=');
    return text;
}

std::vector<std::byte> from_base64(std::string_view text) {
    if (text.size() % 4 != 0) fail("base64 comes in groups of 4 characters, but there are {}", text.size());
    for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);

    std::vector<std::byte> bytes;
    bytes.reserve(text.size() * 3 / 4);
    unsigned pending = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < text.size(); ++i) {
        const unsigned digit = digits[static_cast<unsigned char>(text[i])];
        if (digit == alphabet.size()) fail("character {} is not base64", i + 1);
        pending = pending << 6U | digit;
        for (bits += 6; bits >= 8; bits -= 8) bytes.push_back(static_cast<std::byte>(pending >> (bits - 8)));
    }
    if (pending % (1U << bits) != 0) fail("the base64 ends in the middle of a byte");
    return bytes;
}

}  // namespace lamina
