#pragma once

#include <lamina/cuda/libraries/cudnn_descriptor.h>
#include <lamina/cuda/runtime/cuda_context.h>

#include <functional>

namespace lamina::cuda {

/// Bytes count as signed, which is how cuDNN takes the winners of a pooling.
cudnnDataType_t cudnn_type(DataType type);

/// A cuDNN graph of one operation on tensors of a plan.
class CudnnOperation {
public:
    using Attribute = Descriptor::Attribute;

    explicit CudnnOperation(cudnnBackendDescriptorType_t type) : descriptor_(type) {}

    /// `image` is the tensor as [samples, two or three sides, channels]; without it, as rows of channels.
    CudnnOperation& reads(Attribute role, TensorRef tensor, const Shape& image = {});
    CudnnOperation& writes(Attribute role, TensorRef tensor, const Shape& image = {});

    /// A number that is passed by value.
    CudnnOperation& takes(Attribute role, double value);

    template <class... Value>
    CudnnOperation& set(Attribute attribute, const Value&... value) {
        descriptor_.set(attribute, value...);
        return *this;
    }

    /// Lets the engines be timed against each other, and use tensor cores only as the precision allows.
    CudnnOperation& as_matrix_work();

    /// Whether cuDNN has an engine for the operation that `describe` makes.
    static bool exists(const PlanBuilder& plan, const std::function<CudnnOperation()>& describe);

    void add_to(PlanBuilder& plan, std::string kernel);

private:
    void add_tensor(Attribute role, std::int64_t id, cudnnDataType_t type, const Shape& image, bool by_value);
    void add_operand(Attribute role, TensorRef tensor, const Shape& image);
    LibraryProblem problem(CudaContext& context);
    [[nodiscard]] std::vector<Candidate> candidates(CudaContext& context) const;
    [[nodiscard]] bool allows(const Descriptor& configuration, const Execution& execution) const;

    Descriptor descriptor_;
    Step step_;
    std::vector<TensorRef> operands_;
    std::vector<double> numbers_;
    bool is_matrix_work_ = false;
};

}  // namespace lamina::cuda
