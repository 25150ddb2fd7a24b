#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/memory.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/placement.h>
#include <lamina/framework/core/workers.h>
#include <lamina/serialization/images/picture_set.h>

#include <algorithm>
#include <cmath>
#include <mutex>

namespace lamina {
namespace {

/// Calls `job(i, k)` for up to `most` numbers i, where the k are spread evenly over those below `count`.
void sample_evenly(Index count, Index most, const std::function<void(Index, Index)>& job) {
    const Index taken = std::min(count, most);
    share_out(taken, default_thread_count(), [&](Index i) { job(i, i * count / taken); });
}

Shape shape_of_file(const Path& path) {
    try {
        return read_picture_shape(path);
    } catch (const Error&) {
        return {};  // Decoding the whole folder will name it, along with any others.
    }
}

}  // namespace

Shape suitable_shape(const ImageFiles& files, std::optional<Index> side) {
    constexpr Index surveyed = 64;
    constexpr Index usual_side = 64;  // More would slow a CPU down, and gains little without very many pictures.
    std::vector<Shape> shapes(surveyed);
    sample_evenly(std::ssize(files.names), surveyed,
                  [&](Index i, Index file) { shapes[i] = shape_of_file(files.folder / files.names[file]); });
    std::erase(shapes, Shape());
    if (shapes.empty()) shapes.push_back({usual_side, usual_side, 3});

    const Index channels = std::ranges::max(shapes, {}, &Shape::back).back();
    if (side) return {*side, *side, channels};

    const auto shorter_side = [](const Shape& shape) { return std::min(shape[0], shape[1]); };
    std::ranges::sort(shapes, {}, shorter_side);
    const Shape& median = shapes[shapes.size() / 2];
    const Index shorter = std::min(shorter_side(median), usual_side);
    if (!std::ranges::all_of(shapes,
                             [&](const Shape& shape) { return shape[0] == median[0] && shape[1] == median[1]; }))
        return {shorter, shorter, channels};
    return {median[0] * shorter / shorter_side(median), median[1] * shorter / shorter_side(median), channels};
}

Dataset::Input stream_pictures(ImageFiles files, const Shape& shape, Framing framing) {
    const auto shared = std::make_shared<const ImageFiles>(std::move(files));
    const auto read = [shared, shape, framing](Index sample, const TensorView& destination) {
        const Picture picture = read_picture(shared->folder / shared->names[sample], shape, framing);
        load_bytes(destination, std::as_bytes(std::span(picture.pixels)));
    };
    return Dataset::Input::streamed(shape.batched(std::ssize(shared->names)), DataType::U8, read);
}

bool fits_in_memory(const Dataset::Input& pictures) {
    return pictures.values.bytes() <= std::min(usable_memory(), free_memory()) / 2 / placement().local_ranks;
}

Dataset::Input decode_all(const Dataset::Input& pictures) {
    const Tensor values = Tensor::uninitialized_like(pictures.values);
    std::mutex mutex;
    std::vector<std::string> faults;
    share_out(values.shape[0], default_thread_count(), [&](Index sample) {
        try {
            pictures.read(sample, values.slice(sample, 1));
        } catch (const Error& error) {
            const std::scoped_lock lock(mutex);
            faults.emplace_back(error.what());
        }
    });
    if (faults.empty()) return {values};

    constexpr size_t shown = 20;
    std::ranges::sort(faults);
    if (faults.size() == 1) fail("{}; remove or replace it", faults.front());
    fail("{} pictures cannot be read; remove or replace them:\n  {}", faults.size(), some_of(faults, shown, "\n  "));
}

void fit_normalization(PictureTransform& transform, const Dataset::Input& pictures,
                       std::span<const std::int32_t> samples) {
    constexpr Index most_samples = 256;
    const Shape shape = pictures.values.shape.without_first();
    const Index channels = shape.back();
    const Tensor chosen =
        Tensor::uninitialized(shape.batched(std::min(std::ssize(samples), most_samples)), DataType::U8);
    sample_evenly(std::ssize(samples), most_samples,
                  [&](Index i, Index k) { pictures.read_sample(samples[k], chosen.slice(i, 1)); });

    const std::span<const std::uint8_t> bytes = chosen.values<std::uint8_t>();
    const auto count = static_cast<double>(chosen.rows());
    transform.mean = transform.deviation = std::vector<double>(channels);
    for (Index channel = 0; channel < channels; ++channel) {
        Index sum = 0;
        Index squares = 0;
        for (Index i = channel; i < std::ssize(bytes); i += channels) {
            sum += bytes[i];
            squares += Index{bytes[i]} * bytes[i];
        }
        const double mean = static_cast<double>(sum) / count;
        const double variance = static_cast<double>(squares) / count - mean * mean;
        transform.mean[channel] = mean / 255;
        transform.deviation[channel] = std::sqrt(std::max(variance, 1.0)) / 255;
    }
}

}  // namespace lamina
