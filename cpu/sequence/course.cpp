#include <lamina/cpu/floats.h>
#include <lamina/cpu/parts.h>
#include <lamina/cpu/sequence/course.h>
#include <lamina/cpu/sequence/loops.h>
#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/recurrent/cell_map.h>
#include <lamina/operators/recurrent/sequence_lengths.h>

#include <algorithm>
#include <numeric>

namespace lamina::cpu {
namespace {

/// The samples that go through the steps together. They stop where the longest of them ends.
class Group {
public:
    Group(const Course& course, const GateWeights::View& weights, float* memory, bool is_forward, Index first,
          Index count)
        : course_(course),
          layout_(course.layout),
          weights_(weights),
          memory_(memory),
          places_(course.places(is_forward)),
          first_(first),
          count_(count),
          inputs_{memory + places_.inputs, layout_.features},
          gates_{memory + places_.gates, course.gate_stride},
          of_state_{memory + places_.of_state, course.gate_stride},
          carried_{memory + places_.carried, layout_.pitch},
          state_{memory + places_.state, layout_.pitch} {
        for (Index i = 0; i < count; ++i)
            turns_ = std::max(turns_, lengths_[i] = length_of(course.node.inputs, first + i));
        std::fill(carried_[0], carried_[count], 0);
    }

    void forward() const {
        std::fill(state_before(0)[0], state_before(0)[count_], 0);
        if (course_.node.cache && position() > 0) recall(cached(-1));
        round_for(0, {.samples = count_}, state_before(0), 0, layout_.units);
        for (int turn = 0; turn < turns_; ++turn) {
            if (turn % course_.stretch == 0) {
                const Index rows = gather_inputs(turn);
                multiply_in_parallel({.format = layout_.format,
                                      .rows = rows,
                                      .columns = layout_.width,
                                      .depth = layout_.features,
                                      .a = matrix_of(inputs_),
                                      .packed_b = weights_.of_input,
                                      .c = gates_.data,
                                      .c_stride = gates_.stride});
            }
            for_each_block([&](const Block& block) { advance(turn, block); });
        }
        clear_padding(output_of(course_.node.output()), layout_.units, course_.op.settings().return_sequences);
    }

    /// The first group of a part begins its sums.
    void backward(TensorRef output_delta, TensorRef input_delta, bool is_first) const {
        if (is_first) std::fill(memory_ + places_.bias_sums, memory_ + places_.size, 0);
        std::fill(state_[0], state_[count_], 0);
        for (int turn = turns_; turn-- > 0;) {
            for_each_block([&](const Block& block) { retreat(turn, block, output_of(output_delta)); });
            if (turn % course_.stretch > 0) continue;
            if (!course_.op.is_frozen()) add_gradients(turn, !is_first || turn + course_.stretch < turns_);
            if (input_delta) scatter_input_deltas(turn, {floats_of(input_delta), layout_.features});
        }
        if (input_delta)
            clear_padding({floats_of(input_delta), layout_.features}, layout_.features, course_.direction == 0);
    }

private:
    /// Some units of a slice of the group.
    struct Block {
        Index slice = 0;
        Index sample = 0;
        Index samples = 0;
        Index unit = 0;
        Index padded_units = 0;
        Index units = 0;
    };

    [[nodiscard]] int step_at(int turn) const {
        return SequenceWalk{turns_, turns_, course_.direction > 0}.step_at(turn);
    }
    [[nodiscard]] int turns_from(int turn) const { return std::min(static_cast<int>(course_.stretch), turns_ - turn); }

    /// In a tensor with a row for each step of each sample.
    [[nodiscard]] Index row_of(Index sample, int step) const { return (first_ + sample) * course_.steps + step; }

    /// This direction's columns of the output, or of its delta.
    [[nodiscard]] Rows output_of(TensorRef tensor) const {
        return {floats_of(tensor) + course_.direction * layout_.units, course_.op.directions() * layout_.units};
    }

    /// Null if that step has none.
    [[nodiscard]] float* output_row(Rows output, Index sample, int step) const {
        if (course_.op.settings().return_sequences) return output[row_of(sample, step)];
        const SequenceWalk walk{turns_, lengths_[sample], course_.direction > 0};
        return step == walk.last_step() ? output[first_ + sample] : nullptr;
    }

    /// Inference keeps only two.
    [[nodiscard]] Rows state_before(int turn) const {
        if (!course_.states) return state_.from(turn % 2 * count_);
        return Rows{floats_of(course_.states), layout_.pitch}.from(first_ * (course_.steps + 1) + turn * count_);
    }

    [[nodiscard]] Rows in_stretch(Rows rows, int turn) const { return rows.from(turn % course_.stretch * count_); }
    [[nodiscard]] Rows state_deltas() const { return course_.op.counts().has_one_delta ? gates_ : of_state_; }

    [[nodiscard]] Index position() const { return course_.node.position->values<std::int32_t>()[0]; }

    /// The state after a turn, and then what is carried.
    [[nodiscard]] float* cached(int turn) const {
        return floats_of(course_.node.cache) + (position() + turn) * 2 * layout_.units;
    }

    void recall(const float* cache) const {
        std::copy_n(cache, layout_.units, state_before(0).data);
        std::copy_n(cache + layout_.units, layout_.units, carried_.data);
    }

    template <class Action>
    void for_each_block(const Action& action) const {
        const Index slices = course_.slices;
        const auto take = [&](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
                const Index slice = i % slices;
                const Index sample = count_ * slice / slices;
                const Index unit = i / slices * course_.block_units;
                action({slice, sample, count_ * (slice + 1) / slices - sample, unit,
                        std::min(course_.block_units, layout_.pitch - unit),
                        std::min(course_.block_units, layout_.units - unit)});
            }
        };
        const Index count = divide_up(layout_.units, course_.block_units) * slices;
        parallel_for(count, part_cost, take);
    }

    [[nodiscard]] float* slopes_of(int turn, const Block& block) const {
        const Index before = (first_ * course_.steps + turn * count_) * layout_.pitch + block.unit * count_;
        return floats_of(course_.slopes) + (before + block.sample * block.padded_units) * course_.slope_words;
    }

    [[nodiscard]] CellTurn cells(int turn, const Block& block, Rows of_state, Rows state) const {
        const Index column = block.unit * layout_.gates;
        return {.cell = course_.op.settings().cell,
                .samples = block.samples,
                .units = block.padded_units,
                .step = step_at(turn),
                .lengths = lengths_.data() + block.sample,
                .of_input = in_stretch(gates_, turn).from(block.sample, column),
                .of_state = of_state.from(block.sample, column),
                .state = state.from(block.sample, block.unit),
                .carried = carried_.from(block.sample, block.unit),
                .input_bias = weights_.input_bias + column,
                .state_bias = weights_.state_bias + column,
                .bias_deltas = Rows{memory_ + places_.bias_sums, course_.gate_stride}.from(2 * block.slice, column),
                .slopes = course_.slopes ? slopes_of(turn, block) : nullptr,
                .rounds_slopes = layout_.format == Format::Bf16};
    }

    /// Those of two turns, for bf16.
    [[nodiscard]] Rows rounded(int turn) const {
        return Rows{memory_ + places_.rounded, course_.gate_stride}.from(turn % 2 * count_);
    }

    /// Leaves a block's part of what the product of that turn reads.
    void round_for(int turn, const Block& block, Rows values, Index column, Index columns) const {
        if (layout_.format == Format::Fp32) return;
        const Rows words = rounded(turn).from(block.sample, column / 2);
        pack_rows(matrix_of(values), block.samples, columns, Format::Bf16, words.data, words.stride);
    }

    /// The product with the state's weights. It also fetches the block's slopes.
    void multiply_block(int turn, const Block& block, Rows operands, Panels weights, Index columns, Rows sums) const {
        const Rows a = (layout_.format == Format::Bf16 ? rounded(turn) : operands).from(block.sample);
        Run run{};
        TileProduct tiles{.format = layout_.format,
                          .rows = block.samples,
                          .columns = columns,
                          .runs = {&run, 1},
                          .a = a.data,
                          .a_stride = a.stride,
                          .b = weights,
                          .c = sums.data,
                          .c_stride = sums.stride};
        if (course_.slopes)
            tiles.prefetched = {slopes_of(turn, block),
                                static_cast<size_t>(block.samples * block.padded_units * course_.slope_words)};
        constexpr std::int32_t deepest = 1024;
        for (const auto depth = static_cast<std::int32_t>(weights.depth); run.a < depth; run.b = run.a += deepest) {
            run.depth = std::min(deepest, depth - run.a);
            multiply(tiles);
            tiles.adds = true;
            tiles.prefetched = {};
        }
    }

    void advance(int turn, const Block& block) const {
        const CellTurn own = cells(turn, block, of_state_, state_before(turn + 1));
        multiply_block(turn, block, state_before(turn), weights_.of_state.from(block.unit * layout_.gates),
                       block.padded_units * layout_.gates, own.of_state);
        sequence_loops().advance(own);
        // Without the padding, which an infinite input turns into NaN.
        round_for(turn + 1, block, own.state, block.unit, block.units);

        const Rows output = output_of(course_.node.output());
        for (Index i = 0; i < block.samples; ++i)
            if (float* const row = output_row(output, block.sample + i, own.step))
                std::copy_n(own.state[i], block.units, row + block.unit);
        if (!course_.node.cache) return;
        std::copy_n(own.state.data, block.units, cached(turn) + block.unit);
        std::copy_n(own.carried.data, block.units, cached(turn) + layout_.units + block.unit);
    }

    void retreat(int turn, const Block& block, Rows arriving) const {
        const CellTurn own = cells(turn, block, in_stretch(state_deltas(), turn), state_);
        if (turn + 1 < turns_)
            multiply_block(turn, block, in_stretch(state_deltas(), turn + 1), weights_.of_state.from(block.unit),
                           block.units, own.state);
        for (Index i = 0; i < block.samples; ++i)
            if (const float* const row = output_row(arriving, block.sample + i, own.step))
                add_parts(own.state[i], block.units, row + block.unit);
        sequence_loops().retreat(own);
        if (turn > 0)
            round_for(turn - 1, block, own.of_state, block.unit * layout_.gates, block.padded_units * layout_.gates);
    }

    /// Those of the stretch that starts with that turn. Gives the number of rows.
    [[nodiscard]] Index gather_inputs(int turn) const {
        const Rows input{floats_of(course_.node.input()), layout_.features};
        for (Index sample = 0; sample < count_; ++sample)
            for (int i = 0; i < turns_from(turn); ++i)
                copy_run(inputs_[i * count_ + sample], input[row_of(sample, step_at(turn + i))],
                         layout_.features * Index{sizeof(float)}, false);
        return turns_from(turn) * count_;
    }

    // The sums are transposed, since the inputs may be too few to fill a vector.
    void add_gradients(int turn, bool adds) const {
        const Index rows = gather_inputs(turn);
        const auto add = [&](Rows operands, Index count, Rows deltas, Index place) {
            multiply_in_parallel({.format = layout_.format,
                                  .rows = count,
                                  .columns = layout_.width,
                                  .depth = rows,
                                  .a = matrix_of(operands, true),
                                  .b = matrix_of(deltas),
                                  .c = memory_ + place,
                                  .c_stride = course_.gate_stride,
                                  .adds = adds});
        };
        add(inputs_, layout_.features, gates_, places_.input_sums);
        add(state_before(turn), layout_.units, state_deltas(), places_.state_sums);
    }

    void scatter_input_deltas(int turn, Rows input_delta) const {
        const Index features = layout_.features;
        multiply_in_parallel({.format = layout_.format,
                              .rows = turns_from(turn) * count_,
                              .columns = features,
                              .depth = layout_.width,
                              .a = matrix_of(gates_),
                              .packed_b = weights_.of_input,
                              .c = inputs_.data,
                              .c_stride = features});
        for (Index sample = 0; sample < count_; ++sample)
            for (int i = 0; i < turns_from(turn); ++i) {
                const float* const from = inputs_[i * count_ + sample];
                float* const to = input_delta[row_of(sample, step_at(turn + i))];
                if (course_.direction > 0)
                    add_parts(to, features, from);
                else
                    std::copy_n(from, features, to);
            }
    }

    /// Of the steps that the group did not take.
    void clear_padding(Rows rows, Index columns, bool is_wanted) const {
        for (Index sample = 0; is_wanted && sample < count_; ++sample)
            for (int step = turns_; step < course_.steps; ++step) std::fill_n(rows[row_of(sample, step)], columns, 0);
    }

    const Course& course_;
    const GateLayout& layout_;
    const GateWeights::View& weights_;
    float* memory_;
    Course::Places places_;
    Index first_;
    Index count_;
    std::array<int, Course::most_samples> lengths_;
    int turns_ = 1;

    // In the backward pass these hold deltas.
    Rows inputs_;
    Rows gates_;
    Rows of_state_;
    Rows carried_;
    Rows state_;
};

/// Calls `action(group, whether it is the first of its part)`.
template <class Action>
void for_each_group(const Course& course, const GateWeights::View& weights, float* memory, bool is_forward,
                    const Action& action) {
    const auto take = [&](Index first_part, Index last_part) {
        for (Index part = first_part; part < last_part; ++part) {
            float* const own = memory + part * course.places(is_forward).size;
            const Index first = course.samples * part / course.parts;
            const Index count = course.samples * (part + 1) / course.parts - first;
            const Index groups = divide_up(count, course.group_samples);
            for (Index i = 0; i < groups; ++i)
                action(Group(course, weights, own, is_forward, first + count * i / groups,
                             count * (i + 1) / groups - count * i / groups),
                       i == 0);
        }
    };
    course.parts > 1 ? parallel_for(course.parts, part_cost, take) : take(0, 1);
}

void store_gradients(const Course& course, float* memory) {
    using Parameter = RecurrentOp::Parameter;
    const Course::Places places = course.places(false);
    const Index stride = course.gate_stride;
    parallel_for((places.size - places.input_sums) / line_floats, line_floats * (course.parts - 1),
                 [&](Index begin, Index end) {
                     float* const sums = memory + places.input_sums + begin * line_floats;
                     add_parts(sums, (end - begin) * line_floats, sums + places.size, course.parts - 1, places.size);
                 });
    float* const biases = memory + places.bias_sums;
    add_parts(biases, 2 * stride, biases + 2 * stride, course.slices - 1, 2 * stride);

    const auto store = [&](Parameter which, const float* sums, Index columns) {
        if (const TensorRef gradient = course.op.gradient_of(course.direction, which))
            course.layout.restore(sums, stride, columns, gradient);
    };
    store(Parameter::InputWeight, memory + places.input_sums, course.layout.features);
    store(Parameter::StateWeight, memory + places.state_sums, course.layout.units);
    store(Parameter::InputBias, biases, 1);
    store(Parameter::StateBias, course.op.counts().has_one_delta ? biases : biases + stride, 1);
}

}  // namespace

Course::Course(const Node& node, Index direction, Format format)
    : node(node),
      op(node.as<RecurrentOp>()),
      direction(direction),
      layout(op, format),
      samples(node.input()->shape[0]),
      steps(node.input()->shape[1]),
      slope_words(words_in(op.counts().slopes, format)),
      gate_stride(in_odd_lines(layout.width)) {
    const Index threads = default_thread_count();
    const bool is_wide = outgrows_core(packed_words(layout.units, layout.width, format) * Index{sizeof(float)} * 3 / 2);
    block_units = is_wide ? 64 : layout.pitch;

    constexpr Index least_shared_work = Index{1} << 17;
    const Index work = samples * steps * layout.width * (layout.units + layout.features + 64);
    parts = is_wide ? 1 : std::clamp<Index>(work / least_shared_work, 1, std::min(threads, samples));
    group_samples = std::min(divide_up(samples, parts), is_wide ? most_samples : 36);

    const Index blocks = divide_up(layout.units, block_units);
    slices = is_wide ? std::clamp<Index>(group_samples / 8, 1, threads / std::gcd(threads, blocks)) : 1;

    // A turn reads the deltas of the one after it, so there must be room for two.
    stretch = std::max<Index>(std::min(steps, (is_wide ? 256 : 144) / group_samples), 2);
}

Course::Places Course::places(bool is_forward) const {
    Index size = 0;
    const auto take = [&](Index floats) { return std::exchange(size, size + round_up(floats, line_floats)); };
    const Index rows = stretch * group_samples;
    const Index delta_rows = op.counts().has_one_delta ? 0 : rows;
    const Index sum_stride = is_forward ? 0 : gate_stride;
    return {.inputs = take(rows * layout.features),
            .gates = take(rows * gate_stride),
            .of_state = take((is_forward ? group_samples : delta_rows) * gate_stride),
            .carried = take(group_samples * layout.pitch),
            .state = take(2 * group_samples * layout.pitch),
            .rounded = take(layout.format == Format::Bf16 ? 2 * group_samples * gate_stride : 0),
            .input_sums = take(layout.features * sum_stride),
            .state_sums = take(layout.units * sum_stride),
            .bias_sums = take(slices * 2 * sum_stride),
            .size = size};
}

void Course::forward(const GateWeights::View& weights, float* memory) const {
    for_each_group(*this, weights, memory, true, [](const Group& group, bool /*is_first*/) { group.forward(); });
}

void Course::backward(const GateWeights::View& weights, float* memory, TensorRef output_delta,
                      TensorRef input_delta) const {
    for_each_group(*this, weights, memory, false,
                   [&](const Group& group, bool is_first) { group.backward(output_delta, input_delta, is_first); });
    if (!op.is_frozen()) store_gradients(*this, memory);
}

}  // namespace lamina::cpu
