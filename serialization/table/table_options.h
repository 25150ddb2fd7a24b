#pragma once

#include <lamina/framework/core/fields.h>

#include <cstdint>

namespace lamina {

/// How to use a table's columns: a description's "data" block. What is not set is inferred, or taken from the model.
struct TableOptions {
    enum class Task : std::uint8_t { Auto, Classification, Regression };
    enum class Decimal : std::uint8_t { Auto, Point, Comma };

    static constexpr Range row_counts{.low = 0, .high = 1'000'000};

    Names target{};
    Names ignore{};
    Names categorical{};  ///< Columns whose numbers are names, such as postcodes.
    Task task = Task::Auto;
    Index window = 0;   ///< Makes the rows a time series: a sample is this many of them,
    Index horizon = 0;  ///< and its targets are those of this many after them; by default, 1.
    Decimal decimal = Decimal::Auto;

    void fields(Fields& fields);

    /// These options, with a "data" block for those that are not set. `block` may be null.
    [[nodiscard]] TableOptions over(const Json* block) const;

    /// Those that are set.
    [[nodiscard]] Json to_JSON() const;
};

}  // namespace lamina
