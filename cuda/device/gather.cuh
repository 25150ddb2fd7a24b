#pragma once

// A `Column` is one input or target. It has the types `From` and `To`; the `lanes` of a pack, the `packs` of a sample
// and the `packs_per_thread`; the `ring_rows` if it is streamed, or else 0; and either a `scale` or a `picture()`.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/framework/device/picture_map.h>

using lamina::PictureMap;

template <class T>
constexpr bool is_int = false;
template <>
constexpr bool is_int<int> = true;

template <class Column>
using BatchPack = Pack<typename Column::To, Column::lanes>;

template <class Column>
BatchPack<Column> read_plain(const typename Column::From* values, unsigned pack) {
    const auto stored = load<Column::lanes>(values, pack);
    // Labels stay integers throughout, since a float would round those above 2^24.
    if constexpr (is_int<typename Column::To> && requires { *values + 1; }) {
        BatchPack<Column> labels;
        unrolled<Column::lanes>([&](int lane) { labels.values[lane] = static_cast<int>(stored.values[lane]); });
        return labels;
    } else {
        Pack<float, Column::lanes> scaled;
        unrolled<Column::lanes>([&](int lane) { scaled.set(lane, stored[lane] * Column::scale); });
        return rounded<typename Column::To>(scaled);
    }
}

/// A pack lies within one row of the picture.
template <class Column>
BatchPack<Column> read_picture(const unsigned char* bytes, unsigned pack, const PictureMap::Crop& crop) {
    constexpr PictureMap map = Column::picture();
    constexpr unsigned channels = map.channels;
    constexpr unsigned row_packs = map.width * channels / Column::lanes;
    const unsigned char* line = bytes + map.source_row(crop, pack / row_packs) * map.width * channels;

    Pack<float, Column::lanes> result;
#pragma unroll
    for (int lane = 0; lane < Column::lanes; ++lane) {
        const unsigned element = pack % row_packs * Column::lanes + lane;
        const float byte = line[map.source_column(crop, element / channels) * channels + element % channels];
        float value = 0;
#pragma unroll
        for (unsigned channel = 0; channel < channels; ++channel)
            if (channel == element % channels)
                value = fmaf(byte, static_cast<float>(map.gains[channel]), static_cast<float>(map.offsets[channel]));
        result.set(lane, value);
    }
    return rounded<typename Column::To>(result);
}

/// Where the batch lies in its pass.
struct Place {
    const int* order;
    unsigned position;
    unsigned count;
    const unsigned long long* seed;
};

template <class Column>
BatchPack<Column> read_pack(const Place& place, const typename Column::From* samples, unsigned index) {
    const unsigned in_pass = place.position + index / Column::packs;
    const unsigned sample = place.order[in_pass];
    unsigned long long row = sample;
    if constexpr (Column::ring_rows > 0) row = in_pass % Column::ring_rows;

    const auto* values = samples + row * Column::packs * Column::lanes;
    if constexpr (requires { Column::picture(); })
        return read_picture<Column>(values, index % Column::packs, Column::picture().crop_of(*place.seed, sample));
    else
        return read_plain<Column>(values, index % Column::packs);
}

/// Does the work of `block` if that is one of this column's. Otherwise renumbers it for the next, and returns false.
template <class Column>
bool gather_column(const Place& place, unsigned& block, const typename Column::From* samples,
                   typename Column::To* batch) {
    constexpr unsigned block_packs = block_size * Column::packs_per_thread;
    const unsigned packs = place.count * Column::packs;
    if (const unsigned blocks = (packs + block_packs - 1) / block_packs; block >= blocks) {
        block -= blocks;
        return false;
    }

    // All the reads come first, so that they overlap.
    const unsigned first = block * block_packs + threadIdx.x;
    BatchPack<Column> read[Column::packs_per_thread];
    unrolled<Column::packs_per_thread>(
        [&](int i) { read[i] = read_pack<Column>(place, samples, min(first + i * block_size, packs - 1)); });
    unrolled<Column::packs_per_thread>([&](int i) {
        if (first + i * block_size < packs) store(batch, first + i * block_size, read[i]);
    });
    return true;
}

template <class... Columns>
__global__ void gather(const int* order, const long long* position, unsigned count, const unsigned long long* seed,
                       const typename Columns::From*... samples, typename Columns::To*... batches) {
    wait_for_earlier_steps();
    const Place place{order, static_cast<unsigned>(*position), count, seed};
    unsigned block = blockIdx.x;
    (gather_column<Columns>(place, block, samples, batches) || ...);
}
