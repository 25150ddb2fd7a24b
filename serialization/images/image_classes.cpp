#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/serialization/images/image_classes.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/table/cell.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

namespace lamina {
namespace {

/// Folders that differ as "seg_train" and "seg_test" do hold whole data sets, which must not be taken for classes.
void refuse_splits(const ImageFiles& files, const std::vector<std::string>& subfolders) {
    std::map<std::string, std::string> by_loose_name;
    for (const std::string& name : subfolders) by_loose_name.emplace(loose_name(name), name);
    for (const auto& [loose, name] : by_loose_name)
        for (const std::string_view training : {"training", "train"}) {
            const size_t place = loose.find(training);
            if (place == std::string::npos) continue;
            for (const char* held_out : {"val", "valid", "validation", "test", "testing", "dev", "eval"})
                if (const auto other = by_loose_name.find(std::string(loose).replace(place, training.size(), held_out));
                    other != by_loose_name.end())
                    fail("'{}' and '{}' look like data sets, not classes; train on {}", name, other->second,
                         (files.folder / name).string());
        }
}

/// In the order of their bytes, as torchvision has them; but if all are numbers, 10 comes after 9.
std::vector<std::string> subfolders_of(const ImageFiles& files) {
    std::vector<std::string> names;
    for (const std::string& file : files.names)
        if (names.empty() || names.back() != class_of(file)) names.emplace_back(class_of(file));
    std::ranges::sort(names);

    const auto is_number = [](const std::string& name) {
        return name.find_first_not_of("0123456789") == std::string::npos;
    };
    if (std::ranges::all_of(names, is_number)) std::ranges::stable_sort(names, {}, &std::string::size);

    if (names.size() == 1)
        fail("all the pictures are in '{}'; give the folder that holds one for each class", names[0]);
    refuse_splits(files, names);
    // Found now, rather than when the trained model is saved.
    for (const std::string& name : names) within(name, [&] { std::ignore = print_JSON(name); });
    return names;
}

}  // namespace

ImageClasses ImageClasses::of(const ImageFiles& files, const std::vector<std::string>& known) {
    for (const std::string& file : files.names)
        if (class_of(file).empty()) fail("'{}' has no class; put the pictures in a subfolder for each class", file);

    ImageClasses classes{.names = known.empty() ? subfolders_of(files) : known, .of_picture = {}};
    std::map<std::string_view, std::int32_t> numbers;
    for (const std::string& name : classes.names) numbers.emplace(name, static_cast<std::int32_t>(numbers.size()));
    for (const std::string& file : files.names) {
        const auto found = numbers.find(class_of(file));
        if (found == numbers.end())
            fail("{}; rename its folder, or train a new head for new classes",
                 unknown_name_message("class", class_of(file), classes.names));
        classes.of_picture.push_back(found->second);
    }
    return classes;
}

}  // namespace lamina
