// The corpus holds the fuzzer's seeds, which are sound files, and each input with which it has broken a parser.

#include <lamina/serialization/byte_reader.h>

#include "parsers.h"
#include "support/catch.h"

namespace lamina::test {

TEST_CASE("Every parser accepts its seeds, and survives what once broke it") {
    for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fuzz/corpus")) {
        if (entry.is_directory()) continue;
        const Path& path = entry.path();
#ifndef LAMINA_HAS_ONNX
        if (path.parent_path().filename() == "onnx") continue;
#endif
        CAPTURE(path);
        const std::string bytes = ByteReader::open(path).read_at_most(stored_size(path));
        bool accepted = false;
        CHECK_NOTHROW(accepted = is_accepted(path.parent_path().filename(), bytes));
        if (path.filename().string().starts_with("seed")) CHECK(accepted);
        if (path.filename().string().starts_with("refused")) CHECK_FALSE(accepted);
    }
}

}  // namespace lamina::test
