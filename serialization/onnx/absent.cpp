// Stands for this whole folder in a build without ONNX.

#include <lamina/framework/core/fail.h>
#include <lamina/serialization/onnx/export.h>
#include <lamina/serialization/onnx/import.h>

namespace lamina {
namespace {

[[noreturn]] void fail_without_onnx() { fail("Lamina was built without ONNX files; build it with -DLAMINA_ONNX=ON"); }

}  // namespace

Blueprint import_onnx(const Path& /*path*/, const AxisSizes& /*sizes*/) { fail_without_onnx(); }

std::vector<std::string> export_onnx(const Path& /*path*/, const Model& /*model*/, const OnnxOptions& /*options*/) {
    fail_without_onnx();
}

std::vector<std::string> export_onnx(const Path& /*path*/, const Network& /*network*/, const OnnxOptions& /*options*/) {
    fail_without_onnx();
}

}  // namespace lamina
