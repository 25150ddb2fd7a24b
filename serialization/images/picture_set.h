#pragma once

#include <lamina/framework/data/dataset.h>
#include <lamina/serialization/images/image_files.h>
#include <lamina/serialization/images/read_picture.h>

#include <cstdint>
#include <span>

namespace lamina {

/// A size at which to train on the pictures, judged from some of them. Given a `side`, it is square.
Shape suitable_shape(const ImageFiles& files, std::optional<Index> side);

/// The pictures as bytes of one shape, each decoded whenever it is needed.
Dataset::Input stream_pictures(ImageFiles files, const Shape& shape, Framing framing);

/// Whether a streamed input would take at most half of the memory that is free.
bool fits_in_memory(const Dataset::Input& pictures);

/// Decodes all of a streamed input at once. Throws one error for all the files that are corrupt.
Dataset::Input decode_all(const Dataset::Input& pictures);

/// Sets the mean and deviation of each channel, from up to a few hundred of `samples`.
void fit_normalization(PictureTransform& transform, const Dataset::Input& pictures,
                       std::span<const std::int32_t> samples);

}  // namespace lamina
