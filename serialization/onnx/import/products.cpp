// Gemm and MatMul.

#include <lamina/operators/layers/arithmetic.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/serialization/onnx/import/attention.h>
#include <lamina/serialization/onnx/import/matrix_stack.h>

namespace lamina::onnx::importing {
namespace {

Value swapped(const Value& x) { return x.transposed(moving(x.rank(), x.rank() - 1, x.rank() - 2)); }

/// `weight` is shaped [units, inputs].
Value dense(Builder& builder, Value x, Value weight, const std::optional<Value>& bias = {}) {
    // Inputs that lie in another order, such as a flattened image's, stay there, and the weight's columns move.
    const size_t axis = x.rank() - 1;
    if (x.view.has_batch(axis)) throw MixesSamples();
    const Order order = memory_order(x.view.axes[axis]);
    Integers columns = extents_of(x.view.axes[axis]);
    Order columns_order = order;
    columns.push_back(weight.extent(0));
    columns_order.insert(columns_order.begin(), order.size());
    weight = builder.reshape(builder.reshape(swapped(weight), columns).transposed(columns_order), weight.extents());
    x.view.axes[axis] = reordered(x.view.axes[axis], order);

    const Index units = weight.extent(0);
    Builder::Along rows = builder.along(x, axis, Frame::Place::Last);
    if (rows.frame.outer() == 1) rows.input.shape = {x.extent(axis)};
    if (const auto attention = builder.attentions.extract(rows.input.layer)) {
        DraftLayer& layer = builder.draft.layers[attention.mapped()];
        if (layer.shape == Shape{rows.frame.outer(), units}) {
            layer.weights["out_proj.weight"] = weight;
            const Value result = builder.value_of(attention.mapped(), rows.frame).typed_like(x);
            return bias ? builder.apply_along(result, axis, Bias{}, {{"bias", *bias}}) : result;
        }
    }
    Weights weights{{"weight", weight}};
    if (bias) weights["bias"] = *bias;
    const size_t layer = builder.add(Dense{.units = units, .bias = bias.has_value()}, {rows.input}, weights);
    return builder.value_of(layer, rows.frame).typed_like(x);
}

Value product_of_stacks(Builder& builder, const Value& a, const Value& b) {
    const auto leading = [](const Value& x) {
        Integers extents = x.extents();
        extents.back() = extents[extents.size() - 2] = 1;
        return extents;
    };
    const Value left = expand(builder, a, broadcast(a.extents(), leading(b)));
    const Value right = expand(builder, b, broadcast(b.extents(), leading(a)));
    const Value& model = left.is_constant() ? right : left;
    const MatrixStack stack(builder, model);
    const Reading beside = builder.read(stack.by_sample(model));
    std::vector<Reading> inputs{builder.read(stack.by_sample(left), beside)};
    inputs.push_back(builder.read(stack.by_sample(right), beside));
    return stack.restored(builder.value_of(builder.add(Matmul{}, inputs))).typed_like(model);
}

/// Such as that of an unrolled recurrence's first state. `b` is one matrix.
Value product_of_constants(Constants& constants, const Value& a, const Value& b) {
    require_rank(b, 2, 2);
    const Index depth = b.extent(0);
    const Index columns = b.extent(1);
    constants.charge(a.size(), columns * Index{sizeof(double)});
    const std::vector<double> left = constants.numbers(a);
    const std::vector<double> right = constants.numbers(b);
    std::vector<double> sums(static_cast<size_t>(a.size() / depth * columns));
    for (Index i = 0; i < a.size(); ++i)
        for (Index j = 0; j < columns; ++j) sums[i / depth * columns + j] += left[i] * right[i % depth * columns + j];
    Integers extents = a.extents();
    extents.back() = columns;
    return constants.of(extents, sums, a.type);
}

/// Of operands with two axes or more.
Value matrix_product(Builder& builder, const Value& a, const Value& b, const std::optional<Value>& bias = {}) {
    if (a.extent(a.rank() - 1) != b.extent(b.rank() - 2) || a.size() == 0 || b.size() == 0)
        fail("cannot multiply matrices shaped {} and {}", printed(a.extents()), printed(b.extents()));
    if (a.is_constant() && b.is_constant()) return product_of_constants(builder.constants, a, b);
    if (b.is_constant() && b.rank() == 2) return dense(builder, a, swapped(b), bias);
    if (a.is_constant() && a.rank() == 2) return swapped(dense(builder, swapped(b), a));
    return product_of_stacks(builder, a, b);
}

Value translate_matmul(Call& call) {
    Value a = call.real(0);
    Value b = call.real(1);
    require_rank(a, 1);
    require_rank(b, 1);
    if (a.rank() == 1) a.view.axes.insert(a.view.axes.begin(), Digits());
    if (b.rank() == 1) b.view.axes.emplace_back();
    Value result = matrix_product(call.builder, a, b);
    if (!a.is_constant() && !b.is_constant()) result = recognise_attention(call, result);
    if (call.input(0).rank() == 1) result.view.axes.erase(result.view.axes.end() - 2);
    if (call.input(1).rank() == 1) result.view.axes.pop_back();
    return result;
}

Value translate_gemm(Call& call) {
    Builder& builder = call.builder;
    const auto operand = [&](size_t input, const char* transposes) {
        require_rank(call.input(input), 2, 2);
        return call.flag(transposes) ? swapped(call.real(input)) : call.real(input);
    };
    const Value a = operand(0, "transA");
    const Value b = operand(1, "transB");
    const auto alpha = call.get<float>("alpha", 1.0F);
    const auto beta = call.get<float>("beta", 1.0F);
    if (!call.has(2) || beta == 0) return times(builder, matrix_product(builder, a, b), alpha);

    const Value& c = call.real(2);
    if (alpha == 1 && beta == 1 && !a.is_constant() && b.is_constant() && c.is_constant() &&
        with_rank(c.extents(), 2) == Integers{1, b.extent(1)})
        return matrix_product(builder, a, b, builder.reshape(c, {c.size()}));
    return plus(builder, times(builder, matrix_product(builder, a, b), alpha), times(builder, c, beta));
}

}  // namespace

void add_product_translators(Translators& translators) {
    translators["MatMul"] = single("", translate_matmul);
    translators["Gemm"] = single("alpha beta transA transB broadcast", translate_gemm);
}

}  // namespace lamina::onnx::importing
