#pragma once

#include <lamina/framework/network/graph.h>
#include <lamina/serialization/images/image_settings.h>
#include <lamina/serialization/table/table_encoding.h>
#include <lamina/serialization/text/text_encoding.h>

#include <optional>
#include <vector>

namespace lamina {

/// What is done to the values in a file before the network sees them. It is fitted to the training data and saved
/// with the model, so that later data mean what those did.
struct Preprocessing {
    struct Input {
        double byte_scale = 1.0 / 255;  ///< Multiplies uint8 values from IDX and NumPy files.
    };

    std::vector<Input> inputs;  ///< In the order of the network's inputs.
    std::optional<TableEncoding> table{};
    std::optional<ImageSettings> images{};
    std::optional<TextEncoding> text{};

    static Preprocessing defaults(const Graph& graph) { return {std::vector<Input>(graph.inputs().size())}; }

    static Preprocessing from_JSON(const Json& json, const Names& input_names);
    [[nodiscard]] Json to_JSON(const Graph& graph) const;
};

}  // namespace lamina
