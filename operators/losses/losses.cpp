#include <lamina/framework/training/loss.h>
#include <lamina/operators/losses/cross_entropy_op.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/losses/squared_error_op.h>

namespace lamina {

void CrossEntropy::build(Loss& loss) { loss.host(std::make_unique<CrossEntropyOp>(), Loss::Target::Classes); }

void MeanSquaredError::build(Loss& loss) { loss.host(std::make_unique<SquaredErrorOp>(), Loss::Target::Values); }

void register_builtin_losses() {
    register_loss<CrossEntropy>();
    register_loss<MeanSquaredError>();
}

}  // namespace lamina
