#pragma once

// The CPU interprets formulas on a machine with one accumulator, which is a block of values in vector registers. A step
// combines it with a block in memory. Blocks are long enough to hide the cost of interpreting, and short enough for
// the processor to overlap one step's divisions, or its wait for memory, with the next steps.

#include <lamina/framework/core/host_cache.h>
#include <lamina/framework/formula/sweep_program.h>

#include <array>
#include <optional>
#include <vector>

namespace lamina {

/// The instructions of one stage of a sweep, as steps of that machine.
class HostRoutine {
public:
    /// At most: a block is half of the processor's vector registers.
    static constexpr Index block_bytes = 1024;
    static constexpr Index temporary_count = 128;

    enum class Area : std::uint8_t {
        Uniform,    ///< In the scratch memory: one vector, which stands for all those of a block.
        Row,        ///< In the scratch memory, from the block's column on.
        Sums,       ///< Among the partial sums, likewise.
        Temporary,  ///< On the stack.
        Result,     ///< In the tile that a producer has just computed.
    };

    /// Where a block of values lies: in a tensor, or else so many bytes into an area.
    struct Place {
        TensorRef tensor = nullptr;
        Area area = Area::Uniform;
        Index offset = 0;

        [[nodiscard]] bool is_uniform() const { return !tensor && area == Area::Uniform; }
    };

    enum class Action : std::uint8_t {
        Load,
        Store,
        Stream,  ///< A store that may go around the caches.
        AddTo,   ///< Adds the accumulator to memory.
        Prefetch,
        Add,
        Subtract,
        SubtractFrom,
        Multiply,
        Divide,
        DivideInto,
        Negate,
        Abs,
        Sqrt,
        IfLess,  ///< Compares with the first place, and takes the second or the third.
        IfLessOrEqual,
        IfGreater,
        IfGreaterOrEqual,
        Call,  ///< Applies a function to the first place, and leaves the result in the second and the accumulator.
        Draw,  ///< The same with random numbers, from the state in the first place and the third's offset on.
    };

    struct Step {
        Action action;
        std::array<Place, 3> places{};
        Operation function = Operation::Constant;
        bool keeps_otherwise = false;  ///< A choice that compares uniformly takes the accumulator for its third place.

        [[nodiscard]] bool compares_uniformly() const { return places[0].is_uniform() && places[1].is_uniform(); }
    };

    /// A Store, Stream or AddTo of an instruction's values.
    struct Output {
        size_t value;
        Action action;
        Place place;
    };

    /// The elements from `begin` to `end`. Columns start again after each `period`, and a block may overhang the last.
    struct Range {
        Index begin = 0;
        Index end = 0;
        Index period = 0;
        void* scratch = nullptr;
        void* sums = nullptr;
        bool streams = false;
        bool waits_for_memory = false;  ///< Shorter blocks then keep more requests in flight.

        Index rows = 1;  ///< How many such runs of elements there are, `row_stride` apart.
        Index row_stride = 0;
        void* result = nullptr;  ///< The values for `begin` and on.
        Index result_stride = 0;
    };

    HostRoutine() = default;

    /// `homes` has the place of each instruction that has one: every leaf, and any result that other stages read.
    HostRoutine(const SweepProgram& program, SweepProgram::Stage stage, std::vector<std::optional<Place>> homes,
                const std::vector<Output>& outputs = {}, const std::vector<TensorRef>& prefetched = {});

    [[nodiscard]] Index step_count() const { return std::ssize(steps_); }

    template <class T>
    void run(Range range) const;

private:
    std::vector<Step> steps_;
};

}  // namespace lamina
