#include <lamina/framework/core/parallel.h>
#include <lamina/framework/device/host_gather.h>
#include <lamina/framework/tensor/convert.h>

namespace lamina {
namespace {

/// Turns a stored sample, which has the given number, into a row of the batch.
using SampleCopier = std::function<void(const void* stored, void* row, std::int32_t sample)>;

SampleCopier plain_copier(const Gather::Column& column) {
    return [convert = converter(column.samples.type, column.batch->type), scale = column.scale,
            width = column.batch->shape.without_first().size()](const void* stored, void* row, std::int32_t) {
        convert(stored, row, width, scale);
    };
}

constexpr Index byte_values = 256;

/// What each value of a byte becomes, channel after channel.
template <class T>
std::vector<T> levels_of(const PictureMap& map) {
    std::vector<double> levels;
    for (int channel = 0; channel < map.channels; ++channel)
        for (int byte = 0; byte < byte_values; ++byte)
            levels.push_back(byte * map.gains[channel] + map.offsets[channel]);
    return TensorView::of(levels.data(), {std::ssize(levels)}).to_vector<T>();
}

/// `channels` may be a compile-time constant, which unrolls the innermost loop.
template <class T>
void copy_picture(const PictureMap map, const PictureMap::Crop crop, const auto channels, const T* levels,
                  const std::uint8_t* stored, T* value) {
    for (int row = 0; row < map.height; ++row) {
        const std::uint8_t* line = stored + channels * map.width * map.source_row(crop, row);
        for (int column = 0; column < map.width; ++column) {
            const std::uint8_t* pixel = line + channels * map.source_column(crop, column);
            for (Index channel = 0; channel < channels; ++channel)
                *value++ = levels[channel * byte_values + pixel[channel]];
        }
    }
}

template <class T>
SampleCopier picture_copier(const PictureMap& map, const TensorView& seed) {
    return [map, seed, levels = levels_of<T>(map)](const void* stored, void* row, std::int32_t sample) {
        const auto copy_with = [&](auto channels) {
            copy_picture(map, map.crop_of(seed.values<std::uint64_t>()[0], sample), channels, levels.data(),
                         static_cast<const std::uint8_t*>(stored), static_cast<T*>(row));
        };
        map.channels == 3 ? copy_with(std::integral_constant<Index, 3>()) : copy_with(Index{map.channels});
    };
}

SampleCopier copier_of(const Gather::Column& column, const TensorView& seed) {
    if (!column.picture) return plain_copier(column);
    return with_element_type(column.batch->type, [&]<class T>(T) { return picture_copier<T>(*column.picture, seed); });
}

void gather_column(const Gather& gather, const Gather::Column& column, const SampleCopier& copy_sample) {
    const Index position = gather.position.values<std::int64_t>()[0];
    const std::span<const std::int32_t> order = gather.order.values<std::int32_t>();
    const Index count = column.batch->shape[0];
    const Index width = column.batch->size() / count;
    const Index stored_bytes = width * size_of(column.samples.type);
    const Index batch_bytes = width * size_of(column.batch->type);
    parallel_for(count, width, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            const std::int32_t sample = order[position + i];
            const Index row = column.is_streamed ? (position + i) % column.samples.shape[0] : sample;
            copy_sample(static_cast<const std::byte*>(column.samples.data) + row * stored_bytes,
                        static_cast<std::byte*>(column.batch->data) + i * batch_bytes, sample);
        }
    });
}

}  // namespace

Step make_host_gather_step(const Gather& gather) {
    std::vector<SampleCopier> copiers;
    copiers.reserve(gather.columns.size());
    for (const Gather::Column& column : gather.columns) copiers.push_back(copier_of(column, gather.seed));
    return {.run = [gather, copiers] {
        for (size_t i = 0; i < copiers.size(); ++i) gather_column(gather, gather.columns[i], copiers[i]);
    }};
}

}  // namespace lamina
