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
          geometry_(op.geometry()),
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
        const Index number = piece / groups_;
        const WindowCell tap = geometry_.tap(static_cast<unsigned>(number));
        const Interval planes = geometry_.planes.outputs_using(tap.plane);
        const Interval rows = geometry_.rows.outputs_using(tap.row);
        const Interval columns = geometry_.columns.outputs_using(tap.column);
        if (columns.size() == 0) return;

        const auto pixels = [&](TensorRef tensor, Index first, Index step) {
            const Index width = tensor->columns();
            return MatrixBlock<T>{tensor->values<T>().data() + first * width + group * width / groups_, step * width};
        };
        const Index filter_size = taps_ * channels_;
        const MatrixBlock<T> w{
            pass_.w->template values<T>().data() + group * filters_ * filter_size + number * channels_, filter_size};

        const auto image = static_cast<unsigned>(sample);
        for (int plane = planes.begin; plane < planes.end; ++plane)
            for (int row = rows.begin; row < rows.end; ++row) {
                const WindowCell first{plane, row, columns.begin};
                const Index first_read = geometry_.input_pixel(image, geometry_.input_at(first, tap));
                multiply(pixels(pass_.x, first_read, geometry_.columns.stride), w,
                         pixels(pass_.y, geometry_.output_pixel(image, first), 1), columns.size());
            }
    }

    void multiply(MatrixBlock<T> x, MatrixBlock<T> w, MatrixBlock<T> y, Index pixels) const {
        switch (pass_.kind) {
            case LinearPass::Kind::Forward:
                add_product(x, {w.data, w.stride, true}, y, pixels, filters_, channels_);
                break;
            case LinearPass::Kind::InputDelta: add_product(y, w, x, pixels, channels_, filters_); break;
            case LinearPass::Kind::Gradient:
                add_product({y.data, y.stride, true}, x, w, filters_, channels_, pixels);
                break;
        }
    }

    LinearPass pass_;
    WindowGeometry geometry_;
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

std::string_view ConvolutionOp::causal_setting() const {
    if (!looks_ahead(geometry_, is_transposed())) return {};
    return is_transposed() ? R"(all its "padding" after the sequence, such as [[0, 2]] for a kernel of 3)"
                           : R"(all its "padding" before the sequence, such as [[2, 0]] for a kernel of 3)";
}

void ConvolutionOp::configure() {
    require_inputs(1);
    if (window_.ceil_mode) fail("a convolution has no ceil mode");
    geometry_ = lay(window_);
    if (groups_ < 1 || input_shape().back() % groups_ != 0 || filters_ % groups_ != 0)
        fail("{} groups must divide both the {} input channels and the {} filters", groups_, input_shape().back(),
             filters_);
}

Shape ConvolutionOp::weight_shape() const {
    const Index channels = input_shape().back();
    const auto [first, last] = is_transposed() ? std::pair(channels, filters_) : std::pair(filters_, channels);
    return shape_of(geometry_, &WindowAxis::size, last / groups_).batched(first);
}

std::vector<TensorSpec> ConvolutionOp::output_specs() const {
    return {{.shape = shape_of(geometry_, is_transposed() ? &WindowAxis::input : &WindowAxis::output, filters_)}};
}

// Files hold the weight's last axis second.
std::vector<TensorSpec> ConvolutionOp::parameter_specs() const {
    std::vector<TensorSpec> specs = LinearOp::parameter_specs();
    std::vector<size_t>& axes = specs.front().saved_axes;
    const size_t last = specs.front().shape.rank() - 1;
    axes = {0, last};
    for (size_t side = 1; side < last; ++side) axes.push_back(side);
    return specs;
}

bool ConvolutionOp::is_product() const {
    const auto sees_one_pixel = [](const WindowAxis& axis) {
        return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
    };
    return groups_ == 1 &&
           std::ranges::all_of(std::array{geometry_.planes, geometry_.rows, geometry_.columns}, sees_one_pixel);
}

void ConvolutionOp::run(const LinearPass& pass) const {
    with_scalar_of(*pass.x, [&]<class T>(T) { RowProducts<T>(*this, pass).run(); });
}

void TransposedConvolutionOp::fields(Fields& fields) {
    ConvolutionOp::fields(fields);
    fields.optional("output_padding", output_padding_, non_negative);
}

}  // namespace lamina
