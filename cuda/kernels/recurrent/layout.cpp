#include <lamina/cuda/kernels/recurrent/layout.h>
#include <lamina/cuda/kernels/sizes.h>

#include <algorithm>
#include <limits>

namespace lamina::cuda {
namespace {

constexpr Index most_warps = 12;
constexpr Index fragment_side = 16;
constexpr Index fragment_bytes = 32;

class Choice {
public:
    /// The warps are `row_groups` by `parts`.
    Choice(const RecurrentPass& pass, const Gpu& gpu, Index blocks, Index samples, Index row_groups, Index parts)
        : pass_(pass), gpu_(gpu), element_bytes_(size_of(pass.type)), warps_(row_groups * parts) {
        const Index own_units = round_up(divide_up(pass.op.units(), blocks), fragment_side);
        const Index own_gates = pass.op.counts().gates * own_units;
        const Index state = blocks * own_units;
        rows_ = pass.is_forward ? own_gates : state;
        const Index all_strides = (pass.is_forward ? state : own_gates) * element_bytes_ / fragment_bytes;

        // Sending is slow, so sums that cross to another block are rounded first.
        const bool sends_sums = !pass.is_forward && blocks > 1;
        const DataType sum_type = sends_sums ? pass.type : DataType::F32;

        ResidentLayout& made = layout_;
        made = {.lanes = element_bytes_ == 2 && pass.op.units() % 2 == 0 ? 2 : 1,
                .blocks = blocks,
                .own_units = own_units,
                .samples = samples,
                .threads = warps_ * warp_size,
                .parts = parts,
                .strides = all_strides / parts,
                .tiles = rows_ / fragment_side / row_groups,
                .sum_type = sum_type,
                // Both pitches keep neighbouring samples in different banks.
                .operand_pitch = pass.operand_count() * own_units + cell_bytes / element_bytes_,
                .sum_pitch = pass.sum_count() * own_units + cell_bytes / size_of(sum_type)};
        const Index samples_at_once = made.threads / (own_units / made.lanes);
        made.rounds = divide_up(samples, std::max<Index>(samples_at_once, 1));
        divides_ = samples_at_once > 0 && all_strides % parts == 0 && rows_ / fragment_side % row_groups == 0;

        const Index operands = samples * made.operand_pitch * element_bytes_;
        const Index sums = parts * samples * made.sum_pitch * size_of(sum_type);
        const Index desk = (pass.is_forward ? blocks : 1) * operands + (sends_sums ? 2 * blocks : 1) * sums;
        sent_bytes_ = (blocks - 1) * (pass.is_forward ? operands : sums);
        made.shared_bytes = std::max(2 * desk, own_gates * (state * element_bytes_ + cell_bytes));
    }

    [[nodiscard]] const ResidentLayout& layout() const { return layout_; }

    [[nodiscard]] bool is_possible() const {
        constexpr Index signal_bytes = 16;
        const Index available = std::min<Index>(255, 512 / warps_in_turn() / 8 * 8);
        const Index registers = 4 * layout_.tiles * (layout_.strides + 1) + 56 + 12 * layout_.rounds;
        return divides_ && registers <= available && layout_.shared_bytes + signal_bytes <= gpu_.most_shared_bytes;
    }

    /// Of one turn of the whole batch.
    [[nodiscard]] double cycles() const {
        const Index octets = divide_up(layout_.samples, 8);
        const Index issuing = warps_in_turn() * layout_.tiles * 6;
        const Index multiplying = octets * layout_.strides * std::max({issuing, Index{30}, 2 * warps_});

        const Index sum_bytes = layout_.parts * rows_ * layout_.samples * Index{sizeof(float)};
        const Index terms = layout_.parts * (pass_.is_forward ? 1 : layout_.blocks);
        const Index handing = sum_bytes / 64 + 6 * terms + (layout_.blocks > 1 ? 800 + sent_bytes_ / 16 : 100);

        const Index busy_warps = divide_up(layout_.samples * layout_.own_units / layout_.lanes, warp_size);
        const Index cells = std::max(200 * layout_.rounds, 120 * divide_up(busy_warps, 4));
        return static_cast<double>(waves() * (multiplying + handing + cells));
    }

private:
    /// On the busiest of a multiprocessor's four schedulers.
    [[nodiscard]] Index warps_in_turn() const { return divide_up(warps_, 4); }

    // A cluster lies within one group of multiprocessors, so large ones leave some unused.
    [[nodiscard]] Index waves() const {
        const Index usable = layout_.blocks > 2 ? gpu_.multiprocessors * 7 / 8 : gpu_.multiprocessors;
        return divide_up(pass_.op.directions() * divide_up(pass_.samples, layout_.samples),
                         std::max<Index>(usable / layout_.blocks, 1));
    }

    const RecurrentPass& pass_;
    const Gpu& gpu_;
    Index element_bytes_;
    Index warps_;
    Index rows_ = 0;
    Index sent_bytes_ = 0;
    bool divides_ = false;
    ResidentLayout layout_;
};

}  // namespace

std::optional<ResidentLayout> choose_resident_layout(const RecurrentPass& pass, const Gpu& gpu) {
    const Index most_blocks = gpu.architecture == hopper ? 16 : 1;
    std::optional<ResidentLayout> best;
    double least = std::numeric_limits<double>::infinity();
    for (Index blocks = 1; blocks <= most_blocks; blocks *= 2)
        for (const Index samples : {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32})
            for (Index parts = 1; parts <= most_warps; ++parts)
                for (Index row_groups = 1; row_groups * parts <= most_warps; ++row_groups) {
                    const Choice choice(pass, gpu, blocks, samples, row_groups, parts);
                    if (!choice.is_possible() || choice.cycles() >= least) continue;
                    best = choice.layout();
                    least = choice.cycles();
                }
    return best;
}

}  // namespace lamina::cuda
