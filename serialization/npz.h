#pragma once

#include <lamina/framework/tensor/tensor.h>
#include <lamina/serialization/paths.h>

#include <memory>
#include <string>
#include <vector>

struct zip;

namespace lamina {

/// An archive of NumPy arrays. They are read one by one, so those that nobody asks for may hold anything.
class NpzFile {
public:
    explicit NpzFile(Path path);

    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] Tensor read(const std::string& name) const;

private:
    Path path_;
    std::shared_ptr<zip> archive_;
    std::vector<std::string> names_;
};

}  // namespace lamina
