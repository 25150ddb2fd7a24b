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

// "kernel_size" and "conv" are nearer to "kernel" and "conv2d" than their counts of edits say.
size_t distance_between(const std::string& a, const std::string& b) {
    const size_t edits = edit_distance(a, b);
    const bool share_start = std::min(a.size(), b.size()) > 1 && a.substr(0, 2) == b.substr(0, 2);
    const bool one_within_other = edits == std::max(a.size(), b.size()) - std::min(a.size(), b.size());
    return share_start && one_within_other ? std::min<size_t>(edits, 1) : edits;
}

std::string lowercase(std::string_view text) {
    std::string result(text);
    for (char& letter : result)
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    return result;
}

}  // namespace

std::string unknown_name_message(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
    constexpr size_t most_listed = 20;
    constexpr size_t longest = 200;
    name = name.substr(0, longest);

    std::string message = "unknown " + std::string(kind) + " '" + std::string(name) + "'";
    if (known.empty()) return message;

    const auto distance = [&](const std::string& candidate) {
        return distance_between(lowercase(name), lowercase(std::string_view(candidate).substr(0, longest)));
    };
    const std::string& nearest = *std::ranges::min_element(known, {}, distance);
    const bool resembles = distance(nearest) <= std::max(name.size(), nearest.size()) / 2;
    if (resembles) message += "; did you mean '" + nearest + "'?";
    if (known.size() <= most_listed && (known.size() > 1 || !resembles)) message += " (known: " + join(known) + ")";
    return message;
}

std::string join(const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
    return text;
}

}  // namespace lamina
