#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/core/numbers.h>
#include <lamina/framework/core/shape.h>

#include <cstdint>
#include <string>
#include <vector>

namespace lamina {

/// How a table's cells become a network's inputs and targets. A trained model keeps it.
struct TableEncoding {
    /// A number x becomes (x - mean) / deviation, or 0 if it never varied in training.
    struct Scaling {
        double mean = 0;
        double deviation = 1;
    };

    struct Input {
        std::string name;
        Scaling scaling{};
        bool flags_missing = false;  ///< Whether a second value follows the number: 1 if it is missing.
        Names categories{};          ///< One-hot, for a column of text. "" stands for a missing cell.
        Numbers shares{};            ///< Of the training rows, for each category. They stand for any other text.
        double missing = 0;          ///< What a missing number becomes. Not 0 only if the network scales its inputs.

        [[nodiscard]] bool is_text() const { return !categories.empty(); }
        [[nodiscard]] Index width() const { return is_text() ? std::ssize(categories) : 1 + Index{flags_missing}; }
    };

    struct Target {
        std::string name;
        Scaling scaling{};
        Names classes{};
        bool is_logit = false;  ///< Whether one score chooses between its two classes.

        [[nodiscard]] bool has_scores() const { return !classes.empty() && !is_logit; }
    };

    std::vector<Input> inputs{};
    std::vector<Target> targets{};
    Names outputs{};  ///< The network's output for each target; none if its one output holds them all.
    Index window = 0;
    Index horizon = 1;
    std::string decimal{};  ///< The training file's mark, if it showed one.
    std::string dates{};    ///< The column by which a series' order is checked, if it has one.

    [[nodiscard]] Index row_width() const;

    /// [row width], or [window, row width].
    [[nodiscard]] Shape input_shape() const;

    /// The positions of the targets that an output holds, for each step of the horizon in turn.
    [[nodiscard]] std::vector<size_t> targets_in(size_t output) const;
    [[nodiscard]] size_t output_count() const { return outputs.empty() ? 1 : outputs.size(); }
    [[nodiscard]] Index output_width(size_t output) const;

    static TableEncoding from_JSON(const Json& json);
    [[nodiscard]] Json to_JSON() const;
};

}  // namespace lamina
