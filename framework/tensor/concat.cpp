#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/framework/tensor/strided/loop.h>

#include <algorithm>
#include <vector>

namespace lamina {
namespace {

using strided::Operand;

Shape with_channels(const TensorView& tensor, Index channels) {
    return Operand(&tensor).narrowed(tensor.channel_axis(), 0, channels).shape;
}

Index channels_of(const TensorView& tensor) { return tensor.shape[tensor.channel_axis()]; }

/// The channels of all the parts. Throws unless they are otherwise like `model`.
Index count_channels(std::span<const TensorView> parts, const TensorView& model) {
    Index channels = 0;
    for (const TensorView& part : parts) {
        if (part.type != model.type || part.layout != model.layout || part.device != model.device)
            fail("cannot join {} {} on {} with {} {} on {}", to_string(part.layout), to_string(part.type),
                 to_string(part.device), to_string(model.layout), to_string(model.type), to_string(model.device));
        if (part.shape != with_channels(model, channels_of(part)))
            fail("cannot join {} with {}: only the channels may differ", to_string(part.shape), to_string(model.shape));
        channels += channels_of(part);
    }
    return channels;
}

/// Also asks for the pieces that are to come.
[[gnu::always_inline]] inline void copy_piece(std::byte* to, const std::byte* from, Index bytes, bool streams) {
    constexpr Index lead = 2560;
    for (Index i = lead; i < lead + bytes; i += cache_line) {
        __builtin_prefetch(from + i);
        if (!streams) __builtin_prefetch(to + i);
    }
    copy_run(to, from, bytes, streams);
}

/// Part by part, the CPU would fetch the gaps between short pieces too, and again for each part.
void exchange_row_by_row(const TensorView& whole, std::span<const TensorView> parts, Index rows, bool joins) {
    struct Piece {
        std::byte* data;
        Index bytes;
    };
    std::vector<Piece> pieces;
    pieces.reserve(parts.size());
    for (const TensorView& part : parts)
        if (!part.empty()) pieces.push_back({static_cast<std::byte*>(part.data), part.bytes() / rows});

    const Index row_bytes = whole.bytes() / rows;
    const auto is_in_lines = [](const Piece& piece) {
        return starts_line(piece.data) && piece.bytes % cache_line == 0;
    };
    const bool streams =
        outgrows_caches(whole.bytes()) && starts_line(whole.data) && std::ranges::all_of(pieces, is_in_lines);
    parallel_for(rows, row_bytes / 32, [=, pieces = std::span(pieces)](Index begin, Index end) {
        std::byte* share = static_cast<std::byte*>(whole.data) + begin * row_bytes;
        for (Index row = begin; row < end; ++row)
            for (const auto [data, bytes] : pieces) {
                std::byte* const own = data + row * bytes;
                joins ? copy_piece(share, own, bytes, streams) : copy_piece(own, share, bytes, streams);
                share += bytes;
            }
        if (streams) finish_streaming();
    });
}

/// Narrower pieces are not worth a call each, and wider ones lose nothing to their gaps.
bool has_short_pieces(const TensorView& whole, std::span<const TensorView> parts, Index rows) {
    const Index piece_bytes = whole.bytes() / rows / std::ssize(parts);
    return piece_bytes >= vector_bytes && piece_bytes <= 4096;
}

void exchange(const TensorView& whole, std::span<const TensorView> parts, Blend blend, bool joins) {
    if (const Index channels = count_channels(parts, whole); channels != channels_of(whole))
        fail("the parts have {} channels in all, but the whole has {}", channels, channels_of(whole));

    if (whole.empty()) return;

    // Seen as matrices, the parts are columns of the whole.
    Index rows = 1;
    for (size_t axis = 0; axis < whole.channel_axis(); ++axis) rows *= whole.shape[axis];
    if (whole.device == Device::Cpu && blend.alpha == 1 && blend.beta == 0 && has_short_pieces(whole, parts, rows) &&
        std::ranges::none_of(parts, [&](const TensorView& part) { return overlap(part, whole); })) {
        exchange_row_by_row(whole, parts, rows, joins);
        return;
    }

    // The CPU takes a band of rows from each part in turn, so as to pass over the whole only once.
    constexpr Index band_bytes = Index{4} << 20;
    const Index band = whole.device == Device::Cpu ? divide_up(band_bytes, whole.bytes() / rows) : rows;

    const strided::Constants constants{.alpha1 = blend.alpha, .beta = blend.beta};
    for (Index row = 0; row < rows; row += band) {
        const auto band_of = [&](const TensorView& tensor) {
            return Operand(&tensor, {rows, tensor.size() / rows}).narrowed(0, row, std::min(band, rows - row));
        };
        std::vector<strided::Loop> copies;
        copies.reserve(parts.size());
        Index column = 0;
        for (const TensorView& part : parts) {
            const Operand alone = band_of(part);
            const Operand share = band_of(whole).narrowed(1, column, alone.shape[1]);
            if (!part.empty())
                copies.push_back({strided::Formula::Scale, joins ? share : alone, {joins ? alone : share}, constants});
            column += alone.shape[1];
        }
        strided::run_together(copies);
    }
}

}  // namespace

void concat_to(const TensorView& destination, std::span<const TensorView> sources, Blend blend) {
    exchange(destination, sources, blend, true);
}

Tensor concatenated(std::span<const TensorView> sources) {
    if (sources.empty()) fail("there are no tensors to join");
    TensorView model = sources.front();
    model.shape = with_channels(model, count_channels(sources, model));
    Tensor result = Tensor::uninitialized_like(model);
    concat_to(result, sources);
    return result;
}

void split_to(std::span<const TensorView> destinations, const TensorView& source, Blend blend) {
    exchange(source, destinations, blend, false);
}

}  // namespace lamina
