#pragma once

#include <lamina/framework/device/picture_map.h>
#include <lamina/framework/tensor/tensor.h>

#include <optional>
#include <vector>

namespace lamina {

/// Copies the next batch of a data set, samples `order[position...]`, into tensors of the plan.
struct Gather {
    struct Column {
        TensorView samples;
        double scale = 1;
        std::optional<PictureMap> picture{};  ///< For bytes, instead of the scale.

        /// Whether `samples` is a ring that holds sample `order[i]` in row i, modulo its rows.
        bool is_streamed = false;
        TensorRef batch = nullptr;
    };

    std::vector<Column> columns;
    TensorView order;     ///< Int32.
    TensorView position;  ///< One Int64.
    TensorView seed;      ///< One UInt64, from which pictures are augmented.
};

}  // namespace lamina
