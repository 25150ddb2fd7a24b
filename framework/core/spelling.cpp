#include <lamina/framework/core/spelling.h>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size(); ++j) {
            const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
            diagonal = row[j + 1];
            row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string unknown_name_message(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
    constexpr size_t most_listed = 20;
    name = name.substr(0, 200);

    std::string message = "unknown " + std::string(kind) + " '" + std::string(name) + "'";
    if (known.empty()) return message;

    // "kernel_size" is nearer to "kernel" than its count of edits says.
    const auto distance = [&](const std::string& candidate) {
        const bool extends = name.size() > 1 && (name.starts_with(candidate) || candidate.starts_with(name));
        return std::pair(!extends, edit_distance(name, std::string_view(candidate).substr(0, 200)));
    };
    message += "; did you mean '" + *std::ranges::min_element(known, {}, distance) + "'?";
    if (known.size() > 1 && known.size() <= most_listed) message += " (known: " + join(known) + ")";
    return message;
}

std::string join(const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
    return text;
}

}  // namespace lamina
