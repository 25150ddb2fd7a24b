#include <lamina/cpu/convolution/stencil.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace lamina::cpu {
namespace {

std::int32_t narrow(Index value) { return static_cast<std::int32_t>(value); }

}  // namespace

Stencil::Axis::Axis(const Sliding& sliding, const WindowAxis& window)
    : taps(window.size), source_side(sliding.source_side(window)) {
    const Index stride = sliding.is_reversed ? window.stride : 1;
    const Index common = std::gcd(stride, Index{window.dilation});
    tap_step = stride / common;
    source_step = window.dilation / common;

    std::map<Kind, Index> numbers;
    for (Index position = 0; position < sliding.result_side(window); ++position) {
        Kind kind;
        Index anchor = 0;
        for (Index tap = 0; tap < taps && kind.count == 0; ++tap)
            if (const std::optional<Index> read = sliding.source_of(window, position, tap)) {
                anchor = *read;
                kind = {tap, std::min(divide_up(taps - tap, tap_step), divide_up(source_side - anchor, source_step))};
            }
        const auto [known, is_new] = numbers.try_emplace(kind, std::ssize(kinds));
        if (is_new) kinds.push_back(kind);
        positions.push_back({known->second, anchor});
    }
}

Stencil::Stencil(const Sliding& sliding)
    : axes_{Axis(sliding, sliding.window.planes), Axis(sliding, sliding.window.rows),
            Axis(sliding, sliding.window.columns)} {}

bool Stencil::suits(const WindowGeometry& window) {
    constexpr double most_runs = 1 << 23;
    double runs = 1;
    for (const WindowAxis& axis : {window.planes, window.rows, window.columns})
        runs *= std::min<double>(std::max(axis.input, axis.output), 2.0 * axis.size) * axis.size;
    return runs <= most_runs;
}

Stencil::Pixel Stencil::row_origin(Index row) const {
    const auto& [planes, rows, columns] = axes_;
    const Index plane = row / std::ssize(rows.positions);
    const Index sample = plane / std::ssize(planes.positions);
    const Pixel& of_row = rows.positions[row % std::ssize(rows.positions)];
    const Pixel& of_plane = planes.positions[plane % std::ssize(planes.positions)];
    return {(of_plane.kind * std::ssize(rows.kinds) + of_row.kind) * std::ssize(columns.kinds),
            ((sample * planes.source_side + of_plane.anchor) * rows.source_side + of_row.anchor) * columns.source_side};
}

void Stencil::list_pixels(Index first, std::span<Pixel> pixels) const {
    const std::vector<Pixel>& columns = axes_.back().positions;
    Index row = first / std::ssize(columns);
    Index column = first % std::ssize(columns);
    Pixel origin = row_origin(row);
    for (Pixel& pixel : pixels) {
        pixel = {origin.kind + columns[column].kind, origin.anchor + columns[column].anchor};
        if (++column < std::ssize(columns)) continue;
        column = 0;
        origin = row_origin(++row);
    }
}

Index Stencil::kind_count() const {
    return std::ssize(axes_[0].kinds) * std::ssize(axes_[1].kinds) * std::ssize(axes_[2].kinds);
}

template <class Visit>
void Stencil::for_each_tap(Index kind, const Visit& visit) const {
    const auto& [planes, rows, columns] = axes_;
    const Axis::Kind column = columns.kinds[kind % columns.kinds.size()];
    const Axis::Kind row = rows.kinds[kind / columns.kinds.size() % rows.kinds.size()];
    const Axis::Kind plane = planes.kinds[kind / columns.kinds.size() / rows.kinds.size()];
    for (Index p = 0; p < plane.count; ++p)
        for (Index r = 0; r < row.count; ++r) {
            const Index tap_row = (plane.first + p * planes.tap_step) * rows.taps + row.first + r * rows.tap_step;
            const Index source_row = p * planes.source_step * rows.source_side + r * rows.source_step;
            for (Index c = 0; c < column.count; ++c)
                visit(tap_row * columns.taps + column.first + c * columns.tap_step,
                      source_row * columns.source_side + c * columns.source_step);
        }
}

std::vector<Index> Stencil::all_taps() const {
    std::vector<Index> taps(axes_[0].taps * axes_[1].taps * axes_[2].taps);
    std::iota(taps.begin(), taps.end(), 0);
    return taps;
}

std::vector<Index> Stencil::used_taps() const {
    std::vector<Index> taps = all_taps();
    std::vector<bool> is_used(taps.size());
    for (Index kind = 0; kind < kind_count(); ++kind)
        for_each_tap(kind, [&](Index tap, Index) { is_used[tap] = true; });
    std::erase_if(taps, [&](Index tap) { return !is_used[tap]; });
    return taps;
}

std::vector<std::vector<Run>> Stencil::runs(const Layout& layout, const std::vector<Index>& taps) const {
    std::vector<std::vector<Run>> all(kind_count());
    for (Index kind = 0; kind < kind_count(); ++kind)
        for_each_tap(kind, [&, &runs = all[kind]](Index tap, Index pixels) {
            const Index slot = std::ranges::lower_bound(taps, tap) - taps.begin();
            const Run run{narrow(pixels * layout.pixel_pitch), narrow(slot * layout.depth), narrow(layout.depth)};
            const auto ends_at_it = [&](const Run& last) {
                return last.a + last.depth == run.a && last.b + last.depth == run.b;
            };
            if (!runs.empty() && ends_at_it(runs.back()))
                runs.back().depth += run.depth;
            else
                runs.push_back(run);
        });
    return all;
}

std::vector<Band> cut_into_bands(const Stencil& stencil, const TensorView& result, Index count, Index source_pitch) {
    std::vector<Stencil::Pixel> pixels;
    // A counting sort. For each kind, first its number of pixels in the band, and then the place of its next one.
    std::vector<std::int32_t> tally(stencil.kind_count());
    const Index rows = result.rows();
    const Index width = result.columns();
    std::vector<Band> bands(count);
    for (Index number = 0; Band& band : bands) {
        band.first_pixel = rows * number / count;
        pixels.resize(rows * ++number / count - band.first_pixel);
        stencil.list_pixels(band.first_pixel, pixels);

        for (const Stencil::Pixel& pixel : pixels)
            if (tally[pixel.kind]++ == 0) band.groups.push_back({pixel.kind, 0, 0});
        std::ranges::sort(band.groups, {}, &Band::Group::kind);
        for (Index first = 0; Band::Group& group : band.groups) {
            group.first = first;
            group.rows = std::exchange(tally[group.kind], narrow(first));
            first += group.rows;
        }

        band.sources.resize(pixels.size());
        band.results.resize(pixels.size());
        for (Index place = 0; const auto& [kind, anchor] : pixels) {
            const Index sorted = tally[kind]++;
            band.sources[sorted] = narrow(anchor * source_pitch);
            band.results[sorted] = narrow(place++ * width);
        }
        for (const Band::Group& group : band.groups) tally[group.kind] = 0;
    }
    return bands;
}

}  // namespace lamina::cpu
