#include <lamina/framework/core/error.h>
#include <lamina/serialization/images/decoders.h>
#include <lamina/serialization/images/encoders.h>
#include <lamina/serialization/picture_file.h>

namespace lamina {
namespace {

[[noreturn]] void refuse_pictures() {
    throw Error("Lamina was built without PNG and JPEG files; build it with -DLAMINA_PICTURES=ON");
}

}  // namespace

Decoded decode_jpeg(std::string_view /*bytes*/, Index /*least_height*/, Index /*least_width*/) { refuse_pictures(); }
Decoded decode_png(std::string_view /*bytes*/) { refuse_pictures(); }
std::string encode_jpeg(const Picture& /*picture*/) { refuse_pictures(); }
std::string encode_png(const Picture& /*picture*/) { refuse_pictures(); }

}  // namespace lamina
