// What libFuzzer calls. tools/fuzz.sh builds and runs it.

#include "fuzz/parsers.h"

#include <cstdint>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    static const char* const parser = std::getenv("LAMINA_PARSER");
    lamina::test::is_accepted(parser == nullptr ? "table" : parser, {reinterpret_cast<const char*>(bytes), size});
    return 0;
}
