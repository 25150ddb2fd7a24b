#include <lamina/framework/core/shared_library.h>

#include "support/catch.h"

#include <zlib.h>

// Neither of these exists.
extern "C" int crc33(int);
extern "C" int absent_function(int);

namespace lamina::test {
namespace {

constexpr SharedLibrary zlib{"/moved/since/the/build/libz.so.1"};
constexpr SharedLibrary absent{"/nowhere/libabsent.so.3"};

LAMINA_IMPORT(zlib, crc32);
LAMINA_IMPORT(zlib, crc33);
LAMINA_IMPORT(absent, absent_function);

}  // namespace

TEST_CASE("An imported function is found where the system looks for libraries") {
    CHECK(zlib.obstacle().empty());
    CHECK(crc32(0, reinterpret_cast<const Bytef*>("123456789"), 9) == 0xcbf43926);
}

TEST_CASE("A missing library or function is an error at each call, which names it") {
    CHECK_THAT(absent.obstacle(), mentions("libabsent.so.3 cannot be loaded") && mentions("LD_LIBRARY_PATH"));
    for (int call = 0; call < 2; ++call) {
        CHECK_THROWS_WITH(absent_function(1), absent.obstacle());
        CHECK_THROWS_WITH(crc33(1), mentions("libz.so.1 has no function crc33"));
    }
}

}  // namespace lamina::test
