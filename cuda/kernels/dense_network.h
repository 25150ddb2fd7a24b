#pragma once

#include <lamina/cuda/kernels/dense_layers.h>
#include <lamina/framework/workspace/whole_step.h>

#include <optional>

namespace lamina {
class CrossEntropyOp;
class Loss;
}  // namespace lamina

namespace lamina::cuda {

/// The training step of a chain of products with pointwise operators between them, as formulas for one element each.
struct DenseNetwork {
    using Formulas = DenseFormulas;

    /// A pointwise operator's parameter.
    struct Vector {
        Index sum;        ///< Which of the backward formulas' sums is its gradient.
        Index parameter;  ///< Where it starts among those that the rule updates.
    };

    struct Layer {
        Index inputs = 0;
        Index units = 0;
        TensorRef weights = nullptr;
        Index parameter = 0;
        Formulas forward{};
        Formulas backward{};
        std::vector<Vector> vectors{};
        std::string operators{};
        std::vector<std::string> names{};
    };

    /// Empty unless the job is of that kind, and each weight's update needs no more than its own gradient.
    static std::optional<DenseNetwork> of(const WholeStepJob& job);

    Index batch_size = 0;
    DataType type{};  ///< Of the products' operands.
    TensorView inputs{};
    double input_scale = 1;
    TensorView targets{};

    Formulas entry{};  ///< From a scaled input to the first product's.
    bool draws_inputs = false;
    bool is_random = false;
    std::vector<Layer> layers{};

    const Loss* loss = nullptr;
    const CrossEntropyOp* cross_entropy = nullptr;
    Formulas pointwise_loss{};  ///< Unless it is the cross-entropy.
    double slope = 0;

    Formulas matrix_rule{};
    std::optional<Formulas> vector_rule{};  ///< Unless the vectors are in the matrices' group of parameters.
};

}  // namespace lamina::cuda
