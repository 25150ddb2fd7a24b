#pragma once

#include <lamina/framework/training/scores.h>
#include <lamina/serialization/data_source.h>

#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// How well a model does on some data, in its class names and its targets' units.
struct Assessment {
    /// An output that has a loss; or one of its labels, if it answers yes or no to each of a few.
    struct Part {
        std::string name;
        std::optional<ClassScores> classes{};
        std::optional<ValueScores> values{};
    };

    struct Figure {
        std::string name;
        double value = 0;
    };

    Metrics metrics;
    std::vector<Part> parts;

    /// The loss and each part's overall scores, under their keys in JSON. With several parts, after the part's name.
    [[nodiscard]] std::vector<Figure> figures() const;
    [[nodiscard]] Json to_JSON() const;
};

/// In one pass over those samples, or over all if none are named. The model needs a training block for its loss.
Assessment assess(const Model& model, const Dataset& data, SampleSpan samples = {}, Index batch_size = 256);

}  // namespace lamina
