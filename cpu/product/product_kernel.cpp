#include <lamina/cpu/floats.h>
#include <lamina/cpu/parts.h>
#include <lamina/cpu/product/blocks.h>
#include <lamina/cpu/product/division.h>
#include <lamina/cpu/product/kernels.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/formula/host_epilogue.h>
#include <lamina/framework/operator/derived_weights.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/operators/linear/linear_kernel.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

MatrixView view_of(TensorRef tensor, Index stride, bool transposed) { return {floats_of(tensor), stride, transposed}; }

/// A product of a plan's tensors, which have their addresses only when it runs.
struct PlannedProduct {
    MatrixProduct tensors;
    Format format;
    std::shared_ptr<DerivedWeights::Copy> packed_weights{};

    [[nodiscard]] Product now() const {
        const Panels packed{.data = packed_weights ? static_cast<const Word*>(packed_weights->data()) : nullptr,
                            .depth = words_in(tensors.depth, format)};
        return {.format = format,
                .rows = tensors.rows,
                .columns = tensors.columns,
                .depth = tensors.depth,
                .a = view_of(tensors.a, tensors.a_stride(), tensors.a_transposed),
                .b = view_of(tensors.b, tensors.b_stride(), tensors.b_transposed),
                .packed_b = packed,
                .c = floats_of(tensors.c),
                .c_stride = tensors.columns};
    }
};

std::shared_ptr<DerivedWeights::Copy> find_packed_weights(const Operator& op, const MatrixProduct& product,
                                                          Format format) {
    const Index depth = product.depth;
    const Index columns = product.columns;
    const auto fill = [=, weights = product.b, stride = product.b_stride(),
                       transposed = product.b_transposed](void* memory) {
        const Index width = panel_width();
        parallel_for(divide_up(columns, width), depth * width / 4, [&](Index begin, Index end) {
            const Index first = begin * width;
            pack(view_of(weights, stride, transposed).from(0, first), depth, std::min(end * width, columns) - first,
                 format, static_cast<Word*>(memory) + packed_words(depth, first, format));
        });
    };
    return op.derived_weights().find(&op, "panels", packed_words(depth, columns, format) * Index{sizeof(Word)}, fill);
}

/// Each thread multiplies its part, and runs the epilogue on each block of it.
class FusedProduct {
public:
    FusedProduct(PlannedProduct product, const SweepProgram& epilogue, Schedule& schedule)
        : product_(std::move(product)),
          division_(product_.now(), usable_thread_count(default_thread_count())),
          sums_in_part_(sums_for(product_.tensors.rows / division_.count())),
          epilogue_(epilogue, product_.tensors.c, division_.count() * sums_in_part_),
          scratch_(schedule.scratch(epilogue_.scratch_bytes())) {}

    [[nodiscard]] TensorRef scratch() const { return scratch_; }

    void operator()() const {
        const Product product = product_.now();
        if (epilogue_.is_plain()) {
            multiply_in_parallel(product);
            return;
        }
        epilogue_.begin(scratch_->data);
        parallel_for(division_.count(), part_cost, [&](Index begin, Index end) {
            for (Index position = begin; position < end; ++position) {
                const Sink sink(*this, division_.part(product, position), position);
                multiply_in_blocks(sink.part.product, &sink);
            }
        });
        epilogue_.finish(scratch_->data);
    }

private:
    struct Sink final : BlockSink {
        Sink(const FusedProduct& whole, const Division::Part& part, Index position)
            : whole(whole), part(part), position(position) {}

        void take(const Block& block) const override {
            const Index sums = whole.sums_in_part_;
            const Index first = (part.row + block.row) * whole.product_.tensors.columns + part.column + block.column;
            whole.epilogue_.run(whole.scratch_->data, position * sums + block.row * sums / part.product.rows,
                                {block.values, first, block.columns, block.rows, block.stride});
        }

        const FusedProduct& whole;
        Division::Part part;
        Index position;
    };

    PlannedProduct product_;
    Division division_;
    Index sums_in_part_;
    HostEpilogue epilogue_;
    TensorRef scratch_;
};

class ProductProducer final : public Producer {
public:
    explicit ProductProducer(PlannedProduct product) : product_(std::move(product)) {}

    [[nodiscard]] TensorRef result() const override { return product_.tensors.c; }
    [[nodiscard]] std::vector<TensorRef> operands() const override { return {product_.tensors.a, product_.tensors.b}; }
    [[nodiscard]] bool is_exact() const override { return true; }
    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override { return HostEpilogue::accepts(epilogue); }

    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override {
        FusedProduct fused(product_, epilogue, schedule);
        return {.scratch = fused.scratch(), .run = std::move(fused)};
    }

private:
    PlannedProduct product_;
};

class ProductKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) {
        return match.first().input()->type == DataType::F32 && match.first().as<LinearOp>().is_product();
    }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        PlannedProduct product{pass.as_product(), format_of(plan.context().execution())};
        Step step = step_for(pass, "product");
        if (pass.kind == LinearPass::Kind::Gradient) {
            step.run = [product] { multiply_in_parallel(product.now()); };
            plan.add(std::move(step));
            return;
        }
        if (!plan.is_training())
            product.packed_weights = find_packed_weights(*node().op, product.tensors, product.format);
        plan.add(step.kernel, std::make_shared<ProductProducer>(std::move(product)));
    }
};

}  // namespace

void register_product() {
    register_kernel<ProductKernel>("CPU product", Device::Cpu, Origin::Lamina, {one<LinearOp>()});
}

}  // namespace lamina::cpu
