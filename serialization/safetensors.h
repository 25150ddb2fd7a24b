#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

#include <map>
#include <string>

namespace lamina {

struct Safetensors {
    NamedTensors tensors;  ///< In the order of their data.
    std::map<std::string, std::string> metadata{};
};

/// Judges by the extension or, under any other name, by the first bytes.
bool holds_safetensors(const Path& path);

/// Into host memory. BOOL tensors become uint8.
Safetensors read_safetensors(const Path& path);

/// Reads no further than the header.
std::map<std::string, std::string> read_safetensors_metadata(const Path& path);

/// Atomically.
void write_safetensors(const Path& path, const Safetensors& contents);

}  // namespace lamina
