#pragma once

#include <lamina/serialization/paths.h>

#include <vector>

namespace lamina {

/// Where the labels of an IDX or .npy file may lie, likeliest first: beside it, with "labels" for "images", "y" for a
/// word "x", and "idx1" for "idx3".
std::vector<Path> labels_candidates(const Path& samples);

/// The first of those that exists; empty if none does.
Path find_labels(const Path& samples);

}  // namespace lamina
