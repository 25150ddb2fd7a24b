#pragma once

#include <lamina/framework/core/index.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace lamina {

/// A size for each spatial axis. One number serves every axis; none means "not given".
struct Axes {
    std::vector<Index> sizes;

    Axes() = default;
    Axes(Index every_axis) : sizes{every_axis} {}
    Axes(std::initializer_list<Index> each_axis) : sizes(each_axis) {}

    [[nodiscard]] bool empty() const { return sizes.empty(); }
    Index operator[](size_t axis) const { return sizes.at(sizes.size() == 1 ? 0 : axis); }
    bool operator==(const Axes&) const = default;
};

/// Cells added before and after each spatial axis.
struct Padding {
    Axes before = 0;
    Axes after = 0;
    bool keeps_size = false;

    Padding() = default;
    Padding(Index every_side) : before(every_side), after(every_side) {}
    Padding(std::initializer_list<Index> each_axis) : before(each_axis), after(each_axis) {}

    static Padding uneven(Axes before, Axes after) {
        Padding padding;
        padding.before = std::move(before);
        padding.after = std::move(after);
        return padding;
    }

    /// As much as makes the output as large as the input; an odd cell goes after.
    static Padding same() {
        Padding padding;
        padding.keeps_size = true;
        return padding;
    }
};

/// One name or several.
struct Names : std::vector<std::string> {
    Names() = default;
    Names(const char* name) : vector{name} {}
    Names(std::string name) : vector{std::move(name)} {}
    Names(std::initializer_list<std::string> names) : vector(names) {}
    Names(std::vector<std::string> names) : vector(std::move(names)) {}
};

}  // namespace lamina
