#include <lamina/framework/device/context.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/ranks/ranks.h>

#include <array>
#include <bit>

namespace lamina {
namespace {

constexpr Index first_total = 3;
constexpr Index totals_per_output = sizeof(Counters::Totals) / sizeof(double);

TensorView part(const Tensor& memory, Index first, Index count, DataType type) {
    TensorView view = memory.slice(first, count);
    view.type = type;
    return view;
}

std::vector<Counters::TotalViews> totals_in(const Tensor& memory) {
    const auto at = [&](Index position) { return part(memory, position, 1, DataType::F64); };
    std::vector<Counters::TotalViews> totals;
    for (Index first = first_total; first < memory.size(); first += totals_per_output)
        totals.push_back({at(first), at(first + 1), at(first + 2)});
    return totals;
}

}  // namespace

Counters::Counters(Context& context, size_t outputs)
    : context_(context),
      memory_(Tensor::zeros({first_total + totals_per_output * static_cast<Index>(outputs)}, DataType::I64,
                            context.execution().device)),
      random_state(part(memory_, 0, 2, DataType::U64)),
      draws(part(memory_, 1, 1, DataType::I64)),
      samples(part(memory_, 2, 1, DataType::I64)),
      totals(totals_in(memory_)) {}

void Counters::set_seed(std::uint64_t seed) {
    const std::array<std::uint64_t, 2> state{seed, 0};
    context_.copy(state.data(), random_state.data, sizeof state);
}

Counters::Reading Counters::read() const {
    std::vector<double> words(1 + totals_per_output * totals.size());
    context_.copy(samples.data, words.data(), std::ssize(words) * Index{sizeof(double)});
    context_.synchronize();
    Reading reading{std::bit_cast<std::int64_t>(words[0]), {}};
    for (size_t first = 1; first < words.size(); first += totals_per_output)
        reading.totals.push_back({words[first], words[first + 1], words[first + 2]});
    return reading;
}

void Counters::reset_metrics() { context_.fill(samples.data, 0, memory_.bytes() - random_state.bytes()); }

void Counters::add_up(Ranks& ranks) {
    const Reading own = read();
    std::vector<double> words{static_cast<double>(own.samples)};
    for (const auto& [terms, weights, hits] : own.totals) words.insert(words.end(), {terms, weights, hits});
    const TensorView all = TensorView::of(words.data(), {std::ssize(words)});
    ranks.sum(all);
    words[0] = std::bit_cast<double>(static_cast<std::int64_t>(words[0]));
    context_.copy(all.data, samples.data, all.bytes());
}

}  // namespace lamina
