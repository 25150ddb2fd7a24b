#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/builtins.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/optimizers/optimizers.h>
#include <lamina/operators/rearrangement/flatten_op.h>

namespace lamina {

void register_operators() {
    register_layer<Dense>();
    register_layer<Conv2d>();
    register_layer<Pool2d>();
    register_layer<GlobalPool>();
    register_layer<BatchNorm>();
    register_layer<Activation>();
    register_layer<Dropout>();
    register_layer<Flatten>();
    register_layer<Add>();
    register_layer<Concat>();

    register_builtin_activations();
    FlattenOp::register_view_kernel();

    register_loss<CrossEntropy>();
    register_loss<MeanSquaredError>();

    register_optimizer<Sgd>();
    register_optimizer<Adam>();
    register_optimizer<AdamW>();
}

}  // namespace lamina
