#include <lamina/cuda/kernels/composed_producer.h>
#include <lamina/cuda/kernels/epilogue.h>
#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/sweep_launch.h>

namespace lamina::cuda {
namespace {

Index sums_of(const SweepProgram& program) { return std::ssize(program.find(Operation::Sum)); }

class ComposedSweep final : public Producer {
public:
    ComposedSweep(LeadingFormulas formulas, const CudaContext& context)
        : formulas_(std::move(formulas)), context_(context) {}

    [[nodiscard]] TensorRef result() const override { return formulas_.result; }
    [[nodiscard]] std::vector<TensorRef> operands() const override { return formulas_.operands; }
    [[nodiscard]] std::vector<TensorRef> element_operands() const override { return formulas_.element_operands; }
    [[nodiscard]] std::vector<TensorRef> side_results() const override { return formulas_.side_results; }
    [[nodiscard]] bool is_exact() const override { return true; }
    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override { return formulas_.can_lead(epilogue); }

    [[nodiscard]] Step make_step(Schedule& /*schedule*/, const SweepProgram& epilogue) const override {
        const SweepLaunch launch{.source = composed_source(formulas_, epilogue),
                                 .formulas = formulas_.argument_with(epilogue),
                                 .size = formulas_.rows * result()->columns(),
                                 .channels = result()->columns(),
                                 .lanes = formulas_.lanes_with(epilogue),
                                 .sums = formulas_.sums + sums_of(epilogue),
                                 .has_ending = formulas_.sums > 0 || epilogue.has_ending()};
        return launch.make_step(context_);
    }

private:
    LeadingFormulas formulas_;
    const CudaContext& context_;
};

}  // namespace

bool LeadingFormulas::can_lead(const SweepProgram& epilogue) const {
    constexpr Index most_sums = 4;
    return epilogue.size == result->size() && suits_rows_of(*result, epilogue) && sums_of(epilogue) <= most_sums;
}

Index LeadingFormulas::lanes_with(const SweepProgram& epilogue) const {
    return lanes_with_room(lanes_for(result->type, result->columns()), sums + sums_of(epilogue));
}

std::string LeadingFormulas::print_with(const SweepProgram& epilogue) const {
    const Index lanes = lanes_with(epilogue);
    return print(lanes) + print_formulas("Epilogue", epilogue, {.lanes = lanes, .given = result}) +
           "using Formulas = " + composition + "<First, Epilogue>;\n";
}

LateBytes LeadingFormulas::argument_with(const SweepProgram& epilogue) const {
    return struct_of({argument, formula_arguments(epilogue)});
}

std::shared_ptr<const Producer> sweep_of(LeadingFormulas formulas, const PlanBuilder& plan) {
    return std::make_shared<ComposedSweep>(std::move(formulas), CudaContext::of(plan));
}

KernelSource composed_source(const LeadingFormulas& formulas, const SweepProgram& epilogue) {
    return {"#include <lamina/cuda/device/sweep.cuh>\n" + formulas.print_with(epilogue), "sweep<Formulas>"};
}

}  // namespace lamina::cuda
