#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/builtins.h>
#include <lamina/operators/elementwise/loop_kernel.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/optimizers/optimizers.h>

namespace lamina {

void register_operators() {
    register_basic_layers();
    register_window_layers();
    register_normalizing_layers();
    register_rearranging_layers();
    register_recurrent_layers();
    register_arithmetic_layers();
    register_transformer_layers();
    register_builtin_activations();
    register_builtin_losses();
    register_builtin_optimizers();
    register_loop_kernel();
}

}  // namespace lamina
