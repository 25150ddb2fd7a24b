#include <lamina/cpu/parts.h>
#include <lamina/cpu/product/division.h>
#include <lamina/cpu/thread_memory.h>
#include <lamina/framework/core/parallel.h>

#include <algorithm>
#include <array>

namespace lamina::cpu {
namespace {

/// Roughly, in cycles: the arithmetic, and bringing in each operand.
double cost_of(const Product& product, Index rows, Index columns, Index depth) {
    const auto lanes = static_cast<double>(vector_lanes() * (product.format == Format::Bf16 ? 2 : 1));
    const auto width = static_cast<double>(round_up(columns, vector_lanes()));
    const auto height = static_cast<double>(rows);
    const double of_a = product.a.transposed ? 0.4 : 0.15;
    const double of_b = product.packed_b.data ? 0.12 : 0.4;
    return static_cast<double>(depth) * (height * width / (2 * lanes) + height * of_a + width * of_b);
}

/// Where a piece starts, when `count` is cut into `pieces` at multiples of `unit`.
Index cut(Index count, Index unit, Index pieces, Index piece) {
    return std::min(count, divide_up(count, unit) * piece / pieces * unit);
}

/// Where that costs no balance, parts start on cache lines whatever the width.
Index row_unit(const Product& product) { return product.a.transposed || product.rows >= 2048 ? 16 : 1; }
constexpr Index depth_unit = 32;

}  // namespace

Division::Division(const Product& product, Index threads, Index most_layers) {
    constexpr double waking = 6000;
    const double whole = cost_of(product, product.rows, product.columns, product.depth);
    if (threads == 1 || whole < 2 * waking) return;

    const auto largest = [](Index count, Index unit, Index pieces) {
        return std::min(count, round_up(divide_up(count, pieces), unit));
    };
    // A packed operand cannot be entered halfway down.
    const Index deepest = product.packed_b.data ? 1 : std::min({threads, most_layers, product.depth / 256 + 1});
    const Index useful = std::min(threads, static_cast<Index>(whole / waking));
    double least = whole;
    for (Index layers = 1; layers <= std::min(deepest, useful); ++layers)
        for (Index across = 1; across <= std::min(useful / layers, divide_up(product.columns, panel_width()));
             ++across) {
            const Index down = std::min(useful / layers / across, divide_up(product.rows, row_unit(product)));
            const double summing = layers > 1 ? waking + static_cast<double>(product.rows * product.columns) : 0;
            const double cost =
                waking + summing +
                cost_of(product, largest(product.rows, row_unit(product), down),
                        largest(product.columns, panel_width(), across), largest(product.depth, depth_unit, layers));
            if (cost >= least) continue;
            least = cost;
            down_ = down;
            across_ = across;
            layers_ = layers;
        }
}

Division::Part Division::part(const Product& product, Index position) const {
    if (count() == 1) return {product, 0, 0, 0};
    const auto piece = [](Index count, Index unit, Index pieces, Index which) {
        const Index first = cut(count, unit, pieces, which);
        return std::pair(first, cut(count, unit, pieces, which + 1) - first);
    };
    const Index layer = position / (across_ * down_);
    const auto [row, rows] = piece(product.rows, row_unit(product), down_, position / across_ % down_);
    const auto [column, columns] = piece(product.columns, panel_width(), across_, position % across_);
    const auto [k, depth] = piece(product.depth, depth_unit, layers_, layer);

    Product part = product;
    part.rows = rows;
    part.columns = columns;
    part.depth = depth;
    part.a = product.a.from(row, k);
    if (product.packed_b.data)
        part.packed_b = product.packed_b.from(column);
    else
        part.b = product.b.from(k, column);
    if (product.c) part.c = product.c + row * product.c_stride + column;
    return {part, row, column, layer};
}

void multiply_in_parallel(const Product& product) {
    // The layers after the first leave their sums here.
    constexpr Index room = Index{1} << 20;
    struct alignas(64) Sums : std::array<float, room> {};

    const Index size = product.rows * product.columns;
    if (size == 0) return;
    const Division division(product, usable_thread_count(default_thread_count()), 1 + room / size);
    float* const sums = division.layers() > 1 ? thread_memory<Sums>().data() : nullptr;

    parallel_for(division.count(), part_cost, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            auto [part, row, column, layer] = division.part(product, i);
            if (layer > 0) {
                part.c = sums + (layer - 1) * size + row * product.columns + column;
                part.c_stride = product.columns;
                part.adds = false;
            }
            multiply(part);
        }
    });
    if (division.layers() == 1) return;
    parallel_for(product.rows, product.columns * division.layers() / 4, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row)
            add_parts(product.c + row * product.c_stride, product.columns, sums + row * product.columns,
                      division.layers() - 1, size);
    });
}

}  // namespace lamina::cpu
