#pragma once

#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

namespace lamina {

/// A field with one number for every channel, or one for each.
struct Numbers : std::vector<double> {
    Numbers() = default;
    Numbers(double every_channel) : vector{every_channel} {}
    Numbers(std::initializer_list<double> each_channel) : vector(each_channel) {}
    Numbers(std::vector<double> each_channel) : vector(std::move(each_channel)) {}

    [[nodiscard]] double of_channel(std::size_t channel) const { return at(size() == 1 ? 0 : channel); }
};

}  // namespace lamina
