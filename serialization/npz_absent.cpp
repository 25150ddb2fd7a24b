#include <lamina/framework/core/fail.h>
#include <lamina/serialization/npz.h>

#include <utility>

namespace lamina {
namespace {

[[noreturn]] void refuse_npz(const Path& path) {
    fail("{}: Lamina was built without .npz files; build it with -DLAMINA_NPZ=ON", path.string());
}

}  // namespace

NpzFile::NpzFile(Path path) : path_(std::move(path)) { refuse_npz(path_); }

Tensor NpzFile::read(const std::string& /*name*/) const { refuse_npz(path_); }

}  // namespace lamina
