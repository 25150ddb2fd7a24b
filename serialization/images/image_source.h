#pragma once

#include <lamina/serialization/data_file.h>

namespace lamina {

/// Whether these data are a folder or a picture, or must be so because the model was trained on pictures.
bool takes_images(const Path& path, const Blueprint& blueprint);

/// Opens one picture, or a folder of them with a subfolder for each class. Those that fit in memory are decoded now.
std::unique_ptr<DataSource> open_images(const Path& path, const Blueprint& blueprint, const DataOptions& options);

}  // namespace lamina
