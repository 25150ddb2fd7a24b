#include <lamina/cpu/convolution/copied_channels.h>
#include <lamina/cpu/floats.h>
#include <lamina/framework/core/parallel.h>

namespace lamina::cpu {
namespace {

/// Calls `visit(a value of the image, one of its copies, whether that is the first)`.
template <class Visit>
void for_each_copy(TensorRef image, TensorRef copies, const Visit& visit) {
    const Index count = copies->columns() / image->columns();
    const Index channels = image->columns();
    parallel_for(image->rows(), copies->columns(), [&](Index begin, Index end) {
        for (Index pixel = begin; pixel < end; ++pixel) {
            float* const values = floats_of(image) + pixel * channels;
            float* const copied = floats_of(copies) + pixel * channels * count;
            for (Index copy = 0; copy < count; ++copy)
                for (Index i = 0; i < channels; ++i) visit(values[i], copied[i * count + copy], copy == 0);
        }
    });
}

}  // namespace

Step copying_channels(TensorRef image, TensorRef copies) {
    return {.kernel = "copy channels", .reads = {image}, .writes = {copies}, .run = [=] {
                for_each_copy(image, copies, [](float value, float& copy, bool) { copy = value; });
            }};
}

Step adding_copies(TensorRef copies, TensorRef image) {
    return {.kernel = "add copies", .reads = {copies}, .writes = {image}, .run = [=] {
                for_each_copy(image, copies,
                              [](float& sum, float copy, bool is_first) { sum = is_first ? copy : sum + copy; });
            }};
}

}  // namespace lamina::cpu
