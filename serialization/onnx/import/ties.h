#pragma once

#include <lamina/serialization/onnx/import/draft.h>

namespace lamina::onnx::importing {

/// Finds the layers that read the same stored tensors, so that fine-tuning keeps those as one.
class Ties {
public:
    struct Holder {
        std::string name;
        LayerDefinition definition;
        std::vector<Shape> inputs;
        Weights weights;
    };

    explicit Ties(Constants& constants) : constants_(constants) {}

    /// Gives the name of the earlier layer to which this one is tied, or an empty one.
    std::string add(const Holder& layer);

    /// The layer itself, unless it is tied.
    [[nodiscard]] std::string owner_of(const std::string& name) const;

    /// Whether a layer that is tied to `owner` takes that tensor from it.
    [[nodiscard]] bool gives(const std::string& owner, const std::string& tensor) const;

private:
    bool can_share(const Holder& earlier, const Holder& later);

    Constants& constants_;
    std::map<std::string, Holder> untied_;
    std::map<std::string, std::string> first_holders_;  ///< By the name of a stored tensor.
    std::map<std::string, std::string> owners_;
};

}  // namespace lamina::onnx::importing
