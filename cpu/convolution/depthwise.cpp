// Groups too narrow for a product. A vector holds several of them, and each lane has weights of its own.

#include <lamina/cpu/convolution/methods.h>
#include <lamina/cpu/convolution/outlet.h>
#include <lamina/cpu/convolution/packed_filters.h>
#include <lamina/cpu/convolution/pixel_walk.h>
#include <lamina/cpu/floats.h>

#include <bit>

namespace lamina::cpu {
namespace {

/// The weights as `DepthwiseLoops` have them.
struct LaneWeights {
    Filters filters;
    std::vector<Index> taps;
    Index lanes = vector_lanes();

    [[nodiscard]] Index width() const { return filters.groups * filters.channels; }
    [[nodiscard]] Index vector_pitch() const { return std::ssize(taps) * filters.channels * lanes; }
    [[nodiscard]] Index size() const { return divide_up(width(), lanes) * vector_pitch(); }

    [[nodiscard]] const DepthwiseLoops& loops() const {
        return convolution_loops().depthwise[std::countr_zero(static_cast<size_t>(filters.channels))];
    }

    /// Calls `visit(place among these, place in the weight)`.
    template <class Visit>
    void for_each(const Visit& visit) const {
        const Index size = filters.channels;
        const Index filter_size = size * filters.taps;
        for (Index first = 0; first < width(); first += lanes) {
            const Index count = std::min(lanes, width() - first);
            for (Index row = first / lanes * vector_pitch(); const Index tap : taps)
                for (Index turn = 0; turn < size; ++turn, row += lanes)
                    for (Index lane = 0; lane < size; ++lane) {
                        const Index origin = filters.matrix(0, tap).from(lane, lane ^ turn).data - filters.data();
                        for (Index i = 0; i < count; i += size)
                            visit(row + i + lane, origin + (first + i) * filter_size);
                    }
        }
    }

    /// Calls `visit(rows, first channel, first weight)` on so few channels at a time that their weights stay at hand.
    template <class Visit>
    void for_each_slice(PixelRows rows, const Visit& visit) const {
        constexpr Index most_weights = 4096;
        const Index slice = round_up(most_weights / std::max<Index>(vector_pitch(), 1) + 1, 4) * lanes;
        const float* const source = rows.source;
        for (Index first = 0; first < width(); first += slice) {
            rows.source = source + first;
            rows.width = std::min(slice, width() - first);
            visit(rows, first, first / lanes * vector_pitch());
        }
    }

    void operator()(Index /*block*/, float* packed) const {
        std::fill_n(packed, size(), 0.0f);
        for_each([packed, weight = filters.data()](Index place, Index origin) { packed[place] = weight[origin]; });
    }
};

class Depthwise final : public Method {
public:
    Depthwise(const Convolution& convolution, const Stencil& stencil, const SweepProgram& epilogue)
        : weights_{convolution.filters, stencil.used_taps()},
          walk_(convolution, stencil, weights_.taps),
          packed_(convolution, {"depthwise convolution", {weights_.size()}, weights_}, walk_.shares(), memory()),
          outlet_(epilogue, convolution.result, walk_.shares(), walk_.shares().most_rows(), memory()) {}

    void run(float* scratch) const override {
        const auto convolve = weights_.loops().convolve;
        const float* const prepared = packed_.prepare(scratch);
        outlet_.begin(scratch);
        walk_.shares().run([&](const Shares::Share& share) {
            const float* const weights = packed_.block(prepared, 0, scratch, share.part);
            for (const Band& band : walk_.bands_of(share)) {
                float* const result = outlet_.place(scratch, share, band.first_pixel);
                walk_.for_each_kind(band, [&](const PixelRows& rows) {
                    weights_.for_each_slice(rows, [&](const PixelRows& slice, Index channel, Index weight) {
                        convolve(slice, weights + weight, weights_.vector_pitch(), result + channel);
                    });
                });
                outlet_.pass(scratch, share, result, band.first_pixel, band.pixels(), 0, weights_.width());
            }
        });
        outlet_.finish(scratch);
    }

private:
    LaneWeights weights_;
    PixelWalk walk_;
    PackedFilters packed_;
    Outlet outlet_;
};

class DepthwiseGradient final : public Method {
public:
    DepthwiseGradient(const Convolution& convolution, const Stencil& stencil)
        : delta_(convolution.result),
          weights_{convolution.filters, stencil.used_taps()},
          walk_(convolution, stencil, weights_.taps),
          sums_(memory().reserve(weights_.size(), walk_.shares().parts())) {}

    void run(float* scratch) const override {
        const auto add_gradient = weights_.loops().add_gradient;
        walk_.shares().run([&](const Shares::Share& share) {
            float* const sums = sums_.in(scratch, share.part);
            std::fill_n(sums, weights_.size(), 0.0f);
            for (const Band& band : walk_.bands_of(share)) {
                const float* const delta = floats_of(delta_) + band.first_pixel * weights_.width();
                walk_.for_each_kind(band, [&](const PixelRows& rows) {
                    weights_.for_each_slice(rows, [&](const PixelRows& slice, Index channel, Index weight) {
                        add_gradient(slice, delta + channel, sums + weight, weights_.vector_pitch());
                    });
                });
            }
        });

        float* const total = sums_.in(scratch);
        add_parts(total, weights_.size(), sums_.in(scratch, 1), walk_.shares().parts() - 1, sums_.pitch);
        float* const gradient = weights_.filters.data();
        std::fill_n(gradient, weights_.filters.weight->size(), 0.0f);
        weights_.for_each([&](Index place, Index origin) { gradient[origin] = total[place]; });
    }

private:
    TensorRef delta_;
    LaneWeights weights_;
    PixelWalk walk_;
    Scratch::Buffer sums_;
};

}  // namespace

bool is_depthwise(const Convolution& convolution) {
    const Filters& filters = convolution.filters;
    return filters.groups > 1 && filters.channels == filters.columns && vector_lanes() / 2 % filters.channels == 0;
}

std::unique_ptr<Method> depthwise_pixels(const Convolution& convolution, const SweepProgram& epilogue) {
    return std::make_unique<Depthwise>(convolution, Stencil(convolution), epilogue);
}

std::unique_ptr<Method> depthwise_gradient(const Convolution& convolution) {
    return std::make_unique<DepthwiseGradient>(convolution, Stencil(convolution));
}

}  // namespace lamina::cpu
