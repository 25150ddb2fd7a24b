#pragma once

// What the numbers in a model's outputs stand for.

#include <lamina/serialization/model.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace lamina {

/// One thing that a model says of each sample.
struct Answer {
    enum class Kind : std::uint8_t { Value, Scores, Logit };

    Kind kind = Kind::Value;
    std::string suffix{};  ///< Of its headings.
    size_t output = 0;
    size_t offset = 0;
    std::shared_ptr<const Names> classes{};
    TableEncoding::Scaling scaling{};
    bool is_probability = false;  ///< Whether the network itself ends in the softmax or the sigmoid.

    /// Its part of one sample's output.
    [[nodiscard]] std::span<double> part_of(std::span<double> values) const {
        return values.subspan(offset, kind == Kind::Scores ? classes->size() : 1);
    }

    [[nodiscard]] double in_units(double value) const { return scaling.mean + scaling.deviation * value; }

    /// The name of the likeliest class; empty if a score is NaN. Also turns the scores into probabilities: for a logit,
    /// that of the second class.
    [[nodiscard]] std::string_view choose_class(std::span<double> scores) const;
};

/// Those of a table's targets, or else one for each value, or each row of scores, in the first output.
std::vector<Answer> answers_of(const Model& model);

/// Whether an output of the network comes straight from that activation, such as "softmax".
bool ends_in(std::string_view activation, const Network& network, size_t output = 0);

/// Null unless the model was trained on a table.
const TableEncoding* table_of(const Model& model);

/// Null unless the model was trained on plain text, to predict its tokens.
const Vocabulary* predicted_vocabulary(const Model& model);

}  // namespace lamina
