#include <lamina/operators/layers/normalizing.h>
#include <lamina/operators/normalization/group_norm_op.h>

namespace lamina {

void GroupNorm::fields(Fields& fields) {
    fields.required("groups", groups, positive_count);
    fields.optional("epsilon", epsilon, non_negative);
    fields.optional("affine", affine);
}

void GroupNorm::build(Layer& layer) const { layer.host<GroupNormOp>(groups, epsilon, affine); }

void register_normalizing_layers() { register_layer<GroupNorm>(); }

}  // namespace lamina
