#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/framework/core/fail.h>

#include <algorithm>
#include <numeric>

namespace lamina::cuda {
namespace {

constexpr std::int64_t first_number_id = 1000;
constexpr Index largest_workspace = Index{1} << 30;

void execute(cudnnHandle_t handle, const Descriptor& plan, std::span<void* const> operands, std::vector<double> numbers,
             void* workspace) {
    std::vector<void*> addresses(operands.begin(), operands.end());
    std::vector<std::int64_t> ids(operands.size());
    std::iota(ids.begin(), ids.end(), 0);
    for (size_t i = 0; i < numbers.size(); ++i) {
        addresses.push_back(&numbers[i]);
        ids.push_back(first_number_id + static_cast<std::int64_t>(i));
    }

    Descriptor memory(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    memory.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finalize();
    check(cudnnBackendExecute(handle, plan.handle(), memory.handle()));
}

LibraryCall set_up(cudnnHandle_t handle, const Descriptor& configuration, const std::vector<double>& numbers) {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    // The heuristics also propose engines that turn out not to fit, and those fail here in several ways.
    if (const cudnnStatus_t status = cudnnBackendFinalize(plan.handle()); status != CUDNN_STATUS_SUCCESS)
        throw Unsupported(cudnnGetErrorString(status));

    const Index workspace_bytes =
        plan.get<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0);
    if (workspace_bytes > largest_workspace) throw Unsupported("the engine needs too much memory");
    return {workspace_bytes, [=](std::span<void* const> operands, void* workspace) {
                execute(handle, plan, operands, numbers, workspace);
            }};
}

}  // namespace

cudnnDataType_t cudnn_type(DataType type) {
    if (type == DataType::BF16) return CUDNN_DATA_BFLOAT16;
    if (type == DataType::F16) return CUDNN_DATA_HALF;
    return type == DataType::U8 ? CUDNN_DATA_INT8 : CUDNN_DATA_FLOAT;
}

void CudnnOperation::add_tensor(Attribute role, std::int64_t id, cudnnDataType_t type, const Shape& image,
                                bool by_value) {
    // cuDNN lists the channels second, wherever they lie in memory.
    std::vector<std::int64_t> sizes(image.begin(), image.end());
    std::vector<std::int64_t> strides(sizes.size());
    std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies{});
    for (auto* list : {&sizes, &strides}) std::rotate(list->begin() + 1, list->end() - 1, list->end());

    descriptor_.set(role, Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                              .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
                              .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
                              .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
                              .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
                              .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{by_value ? 16 : 32})
                              .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, by_value)
                              .finalize());
}

void CudnnOperation::add_operand(Attribute role, TensorRef tensor, const Shape& image) {
    const Shape rows{tensor->rows(), 1, 1, tensor->columns()};
    add_tensor(role, std::ssize(operands_), cudnn_type(tensor->type), image.rank() == 0 ? rows : image, false);
    operands_.push_back(tensor);
}

CudnnOperation& CudnnOperation::reads(Attribute role, TensorRef tensor, const Shape& image) {
    add_operand(role, step_.reads.emplace_back(tensor), image);
    return *this;
}

CudnnOperation& CudnnOperation::writes(Attribute role, TensorRef tensor, const Shape& image) {
    add_operand(role, step_.writes.emplace_back(tensor), image);
    return *this;
}

CudnnOperation& CudnnOperation::takes(Attribute role, double value) {
    add_tensor(role, first_number_id + std::ssize(numbers_), CUDNN_DATA_DOUBLE, {1, 1, 1, 1}, true);
    numbers_.push_back(value);
    return *this;
}

CudnnOperation& CudnnOperation::as_matrix_work() {
    is_matrix_work_ = true;
    return *this;
}

bool CudnnOperation::allows(const Descriptor& configuration, const Execution& execution) const {
    const Descriptor engine =
        configuration.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto notes = engine.get<cudnnBackendNumericalNote_t>(
        CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
        return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
               note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
               (is_matrix_work_ && note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE &&
                execution.precision == Precision::Fp32) ||
               (is_matrix_work_ && note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && !is_tuned(execution));
    });
}

std::vector<Candidate> CudnnOperation::candidates(CudaContext& context) const {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, descriptor_)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, context.cudnn())
        .finalize();

    constexpr size_t most_configurations = 64;
    std::vector<Candidate> found;
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
        try {
            Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
            heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                .finalize();
            for (const Descriptor& configuration : heuristic.get_parts(
                     CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most_configurations))
                if (allows(configuration, context.execution()))
                    found.emplace_back([handle = context.cudnn(), configuration, numbers = numbers_] {
                        return set_up(handle, configuration, numbers);
                    });
        } catch (const Unsupported&) {
            continue;  // The other mode may still know an engine.
        }
    }
    return found;
}

LibraryProblem CudnnOperation::problem(CudaContext& context) {
    descriptor_.finalize();
    std::string key = fmt::format("cuDNN {} {} {}", cudnnGetVersion(), to_string(context.execution().precision),
                                  descriptor_.fingerprint());
    for (const double number : numbers_) key += fmt::format(" {}", number);
    return {key, operands_, is_matrix_work_, [this, &context] { return candidates(context); }};
}

bool CudnnOperation::exists(const PlanBuilder& plan, const std::function<CudnnOperation()>& describe) {
    CudaContext& context = CudaContext::of(plan);
    try {
        CudnnOperation operation = describe();
        return choose_call(context, operation.problem(context)).has_value();
    } catch (const Unsupported&) {
        return false;
    }
}

void CudnnOperation::add_to(PlanBuilder& plan, std::string kernel) {
    step_.kernel = std::move(kernel);
    add_call(plan, step_, problem(CudaContext::of(plan)));
}

}  // namespace lamina::cuda
