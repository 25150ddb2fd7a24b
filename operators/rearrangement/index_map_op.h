#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/rearrangement/index_map.h>

namespace lamina {

/// An operator that is an IndexMap forward, and therefore its transpose backward. It needs no kernels of its own.
class IndexMapOp : public Operator {
public:
    [[nodiscard]] const IndexMap& map() const { return forward_.map; }

    [[nodiscard]] std::vector<TensorSpec> output_specs() const final { return {{.shape = shape_}}; }
    [[nodiscard]] BackwardReads backward_reads() const final { return {.inputs = false, .output = false}; }
    [[nodiscard]] Index output_samples(Index input_samples) const final;

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const final;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const final;

protected:
    /// For `configure`. `shape` is that of one sample of the output.
    void set_map(const IndexMap& map, const Shape& shape);

    /// Throws unless the one input is shaped [height, width, channels].
    void require_image() const;

private:
    /// A map with the taps of each column listed, so that the CPU divides nothing for a pixel.
    struct Table {
        struct Tap {
            Index offset;
            double weight;
        };

        Table() = default;
        explicit Table(const IndexMap& listed);

        void apply(const TensorView& source, const TensorView& result) const;

        template <class T>
        void gather_line(const T* image, int line, T* result, bool streams) const;

        IndexMap map;
        std::vector<Tap> taps;
        std::vector<size_t> first_taps;  ///< For each column, and then the end.
    };

    Shape shape_;
    Table forward_;
    Table backward_;
};

/// A size for an AxisMap. Throws unless it leaves room for that arithmetic in 32 bits.
int map_extent(Index extent);

/// Throws unless `axes`, which `key` names, is one number or [height, width].
void require_two_axes(const Axes& axes, std::string_view key);

}  // namespace lamina
