#include <lamina/serialization/labels_file.h>

#include <locale>
#include <string>
#include <string_view>

namespace lamina {
namespace {

using Spellings = std::vector<std::string>;

bool is_letter_at(const std::string& name, size_t position) {
    return position < name.size() && std::isalpha(name[position], std::locale::classic());
}

/// `name` with each of `words` in place of its last word `old`; nothing if it has no such word.
Spellings replace_word(const std::string& name, std::string_view old, const Spellings& words) {
    for (size_t start = name.size(); start-- > 0;) {
        const bool stands_alone =
            (start == 0 || !is_letter_at(name, start - 1)) && !is_letter_at(name, start + old.size());
        if (!stands_alone || name.compare(start, old.size(), old) != 0) continue;
        Spellings names;
        for (const std::string& word : words) names.push_back(std::string(name).replace(start, old.size(), word));
        return names;
    }
    return {};
}

Spellings labels_names(const std::string& name) {
    Spellings names = replace_word(name, "images", {"labels"});
    if (names.empty()) names = replace_word(name, "x", {"y"});
    if (names.empty()) names = replace_word(name, "X", {"y", "Y"});
    return names;
}

/// Unpacking tools turn "-idx" into ".idx", and people unpack one file of a pair.
Spellings idx_spellings(const std::string& name) {
    Spellings names{name};
    if (const size_t found = name.rfind("idx"); found != std::string::npos && found > 0 && found + 3 < name.size()) {
        names[0][found + 3] = '1';
        names.push_back(names[0]);
        names[1][found - 1] = name[found - 1] == '-' ? '.' : '-';
    }
    for (const std::string& spelling : Spellings(names))
        names.push_back(spelling.ends_with(".gz") ? Path(spelling).stem().string() : spelling + ".gz");
    return names;
}

}  // namespace

std::vector<Path> labels_candidates(const Path& samples) {
    const bool is_idx = extension_of(samples) != ".npy";
    std::vector<Path> candidates;
    for (const std::string& name : labels_names(samples.filename().string()))
        for (const std::string& spelling : is_idx ? idx_spellings(name) : Spellings{name})
            candidates.push_back(samples.parent_path() / spelling);
    return candidates;
}

Path find_labels(const Path& samples) {
    for (const Path& candidate : labels_candidates(samples))
        if (std::error_code unknown; std::filesystem::exists(candidate, unknown)) return candidate;
    return {};
}

}  // namespace lamina
