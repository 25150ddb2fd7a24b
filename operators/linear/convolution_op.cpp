#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/eigen_product.h>

#include <algorithm>

namespace lamina {
namespace {

/// A convolution is a sum of matrix products: one for each row of the output, tap of the filter and group.
template <class T>
class RowProducts {
public:
    RowProducts(const ConvolutionOp& op, const LinearPass& pass)
        : pass_(pass),
          rows_(op.geometry().rows),
          columns_(op.geometry().columns),
          taps_(op.geometry().taps()),
          groups_(op.groups()),
          channels_(pass.x->columns() / groups_),
          filters_(pass.y->columns() / groups_) {}

    // Threads divide whatever the pass writes: the samples or, for the gradient, the taps and groups.
    void run() const {
        std::ranges::fill(pass_.result()->template values<T>(), T{});
        const Index samples = pass_.x->shape[0];
        const Index pieces = taps_ * groups_;
        const bool by_piece = pass_.kind == LinearPass::Kind::Gradient;
        const Index outer = by_piece ? pieces : samples;
        parallel_for(outer, pass_.y->size() / outer * taps_, [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i)
                for (Index j = 0; j < (by_piece ? samples : pieces); ++j) add(by_piece ? j : i, by_piece ? i : j);
        });
    }

private:
    void add(Index sample, Index piece) const {
        const Index group = piece % groups_;
        const Index tap = piece / groups_;
        const auto i = static_cast<int>(tap / columns_.size);
        const auto j = static_cast<int>(tap % columns_.size);
        const Interval output_rows = rows_.outputs_using(i);
        const Interval output_columns = columns_.outputs_using(j);
        const Index count = output_columns.size();

        const auto pixels = [&](TensorRef tensor, Index first, Index step) {
            const Index width = tensor->columns();
            return MatrixBlock<T>{tensor->values<T>().data() + first * width + group * width / groups_, step * width};
        };
        const Index filter_size = taps_ * channels_;
        const MatrixBlock<T> w{pass_.w->template values<T>().data() + group * filters_ * filter_size + tap * channels_,
                               filter_size};

        for (int row = output_rows.begin; count > 0 && row < output_rows.end; ++row) {
            const Index input_row = sample * rows_.input + rows_.start(row) + Index{i} * rows_.dilation;
            const Index input_column = columns_.start(output_columns.begin) + Index{j} * columns_.dilation;
            const MatrixBlock<T> x = pixels(pass_.x, input_row * columns_.input + input_column, columns_.stride);
            const MatrixBlock<T> y =
                pixels(pass_.y, (sample * rows_.output + row) * columns_.output + output_columns.begin, 1);
            switch (pass_.kind) {
                case LinearPass::Kind::Forward:
                    add_product(x, {w.data, w.stride, true}, y, count, filters_, channels_);
                    break;
                case LinearPass::Kind::InputDelta: add_product(y, w, x, count, channels_, filters_); break;
                case LinearPass::Kind::Gradient:
                    add_product({y.data, y.stride, true}, x, w, filters_, channels_, count);
                    break;
            }
        }
    }

    LinearPass pass_;
    WindowAxis rows_;
    WindowAxis columns_;
    Index taps_;
    Index groups_;
    Index channels_;  // Of one group, like the filters.
    Index filters_;
};

}  // namespace

void ConvolutionOp::fields(Fields& fields) {
    fields.required("filters", filters_, positive_count);
    window_.fields(fields);
    fields.optional("groups", groups_, positive_count);
}

void ConvolutionOp::configure() {
    require_inputs(1);
    if (window_.ceil_mode) fail("a convolution has no ceil mode");
    geometry_ = window_.over(input_shape());
    if (groups_ < 1 || input_shape().back() % groups_ != 0 || filters_ % groups_ != 0)
        fail("{} groups must divide both the {} input channels and the {} filters", groups_, input_shape().back(),
             filters_);
}

Shape ConvolutionOp::weight_shape() const {
    return {filters_, geometry_.rows.size, geometry_.columns.size, input_shape().back() / groups_};
}

std::vector<TensorSpec> ConvolutionOp::output_specs() const {
    return {{.shape = {geometry_.rows.output, geometry_.columns.output, filters_}}};
}

std::vector<TensorSpec> ConvolutionOp::parameter_specs() const {
    std::vector<TensorSpec> specs = LinearOp::parameter_specs();
    specs.front().saved_axes = {0, 3, 1, 2};
    return specs;
}

bool ConvolutionOp::is_product() const {
    const auto sees_one_pixel = [](const WindowAxis& axis) {
        return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
    };
    return groups_ == 1 && sees_one_pixel(geometry_.rows) && sees_one_pixel(geometry_.columns);
}

void ConvolutionOp::run(const LinearPass& pass) const {
    with_scalar_of(*pass.x, [&]<class T>(T) { RowProducts<T>(*this, pass).run(); });
}

}  // namespace lamina
