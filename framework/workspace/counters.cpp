#include <lamina/framework/device/context.h>
#include <lamina/framework/workspace/counters.h>

#include <array>

namespace lamina {
namespace {

struct Totals {
    std::int64_t samples;
    double loss;
    double hits;
};

TensorView part(const Tensor& memory, Index first, Index count, DataType type) {
    TensorView view = memory.slice(first, count);
    view.type = type;
    return view;
}

}  // namespace

Counters::Counters(Context& context)
    : context_(context),
      memory_(Tensor::zeros({5}, DataType::I64, context.execution().device)),
      random_state(part(memory_, 0, 2, DataType::U64)),
      draws(part(memory_, 1, 1, DataType::I64)),
      samples(part(memory_, 2, 1, DataType::I64)),
      loss(part(memory_, 3, 1, DataType::F64)),
      hits(part(memory_, 4, 1, DataType::F64)) {}

void Counters::set_seed(std::uint64_t seed) {
    const std::array<std::uint64_t, 2> state{seed, 0};
    context_.copy(state.data(), random_state.data, sizeof state);
}

Metrics Counters::metrics(bool with_accuracy) const {
    const auto totals = context_.read<Totals>(samples);
    const auto count = static_cast<double>(std::max<Index>(totals.samples, 1));
    Metrics metrics{.samples = totals.samples, .loss = totals.loss / count};
    if (with_accuracy) metrics.accuracy = totals.hits / count;
    return metrics;
}

void Counters::reset_metrics() { context_.fill(samples.data, 0, sizeof(Totals)); }

}  // namespace lamina
