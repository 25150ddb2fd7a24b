#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/image_files.h>
#include <lamina/serialization/images/read_picture.h>
#include <lamina/serialization/picture_file.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// Hidden, or a store of thumbnails and settings from macOS, Windows or a Synology server.
bool is_clutter(const std::string& name) {
    return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini" ||
           name == "@eaDir";
}

class Search {
public:
    std::vector<std::string> pictures;
    std::vector<std::string> strays;

    /// `prefix` is the folder's name as the results have it.
    void enter(const Path& folder, const std::string& prefix) {
        const auto is_this = [&](const Path& other) { return fs::equivalent(other, folder); };
        if (std::ranges::any_of(open_folders_, is_this)) return;  // A link leads back to it.

        open_folders_.push_back(folder);
        for (const fs::directory_entry& entry : fs::directory_iterator(folder))
            if (const std::string name = entry.path().filename(); !is_clutter(name)) visit(entry, prefix + name);
        open_folders_.pop_back();
    }

private:
    void visit(const fs::directory_entry& entry, std::string name) {
        if (entry.is_directory()) {
            enter(entry.path(), name + '/');
            return;
        }

        // A broken link or file with a picture's name is kept, for its error to be reported.
        const bool is_picture = entry.is_regular_file() ? is_picture_path(name) || holds_picture(entry.path())
                                                        : is_picture_path(name) && !entry.exists();
        (is_picture ? pictures : strays).push_back(std::move(name));
    }

    std::vector<Path> open_folders_;
};

}  // namespace

ImageFiles ImageFiles::find(const Path& path, const std::function<void(const std::string&)>& warn) {
    Search search;
    try {
        if (!fs::is_directory(path)) return {path.parent_path(), {path.filename()}};
        search.enter(path, "");
    } catch (const fs::filesystem_error& error) {
        fail("{}: cannot read: {}", (error.path1().empty() ? path : error.path1()).string(), error.code().message());
    }

    std::ranges::sort(search.pictures);
    std::ranges::sort(search.strays);
    if (search.pictures.empty())
        fail("{}: this folder holds no JPEG or PNG files{}", path.string(),
             search.strays.empty() ? "" : ", only " + some_of(search.strays));
    if (!search.strays.empty() && warn)
        warn(fmt::format("{}: skipped what is neither JPEG nor PNG: {}", path.string(), some_of(search.strays)));
    return {path, std::move(search.pictures)};
}

std::string_view class_of(std::string_view name) {
    const size_t slash = name.find('/');
    return slash == std::string_view::npos ? std::string_view() : name.substr(0, slash);
}

std::string some_of(const std::vector<std::string>& names, size_t shown, std::string_view separator) {
    const size_t count = std::min(shown, names.size());
    const std::string first = fmt::format("{}", fmt::join(names.data(), names.data() + count, separator));
    return count == names.size() ? first : fmt::format("{} and {} more", first, names.size() - count);
}

}  // namespace lamina
