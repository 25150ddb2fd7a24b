#include <lamina/framework/core/error.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/idx.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/npz.h>
#include <lamina/serialization/safetensors.h>

#include "raw_files.h"
#include "support/catch.h"
#include "support/temporary_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace lamina::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Strings = std::vector<std::string>;
using Numbers = std::vector<double>;

/// Each file's contents, and what its error must mention.
using Faults = std::vector<std::pair<std::string, std::string>>;

template <class Read>
void check_refused(const Read& read, const Faults& faults) {
    const TemporaryFolder folder;
    for (const auto& [contents, cause] : faults)
        CHECK_THROWS_WITH(read(folder.write("faulty", contents)), mentions("faulty: ") && mentions(cause));
}

template <class Read>
void check_every_truncation_refused(const Read& read, const std::string& whole, size_t shortest = 0) {
    Faults faults;
    for (size_t length = shortest; length < whole.size(); ++length)
        faults.emplace_back(whole.substr(0, length), "truncated");
    check_refused(read, faults);
}

void write_text(const Path& path, const std::string& text) {
    write_atomically(path, [&](const ByteWriter& file) { file.write(text); });
}

Tensor read_npy_file(const Path& path) { return read_npy(path); }

}  // namespace

TEST_CASE("An atomic write replaces the file, keeps its permissions and leaves nothing else") {
    const TemporaryFolder folder;
    const Path path = folder.write("file", "the old contents");
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    check_writable(path);
    CHECK(folder.read("file") == "the old contents");

    write_text(path, "new");
    CHECK(folder.read("file") == "new");
    CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    CHECK(folder.names() == Strings{"file"});
}

TEST_CASE("A write that fails leaves the old file and no litter") {
    const TemporaryFolder folder;
    const auto fail_halfway = [](const ByteWriter& file) {
        file.write("half");
        throw Error("no space");
    };
    CHECK_THROWS_WITH(write_atomically(folder.write("file", "old"), fail_halfway), mentions("file: no space"));
    CHECK(folder.read("file") == "old");
    CHECK(folder.names() == Strings{"file"});
}

TEST_CASE("A kill during the second save leaves the first") {
    const TemporaryFolder folder;
    const Path path = folder / "model.safetensors";
    write_safetensors(path, {.tensors = {{"weight", Tensor::from<float>({2}, {1, 2})}}});

    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        write_atomically(path, [](const ByteWriter& file) {
            file.write("half");
            ::_exit(std::raise(SIGKILL));
        });
    }
    int status = 0;
    REQUIRE(::waitpid(child, &status, 0) == child);
    CHECK(WTERMSIG(status) == SIGKILL);
    CHECK(read_safetensors(path).tensors.at(0).tensor.to_vector<double>() == Numbers{1, 2});
}

TEST_CASE("Writing follows a symbolic link, even to a file that does not exist yet") {
    const TemporaryFolder folder;
    fs::create_symlink("target", folder / "link");
    for (const std::string text : {"first", "second"}) {
        write_text(folder / "link", text);
        CHECK(fs::is_symlink(folder / "link"));
        CHECK(folder.read("target") == text);
    }
}

TEST_CASE("Pipes and open descriptors are written in place") {
    const TemporaryFolder folder;
    REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
    check_writable(folder / "pipe");  // Must not wait for a reader.
    const int pipe = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
    REQUIRE(pipe >= 0);
    write_text(folder / "pipe", "abc");
    std::array<char, 8> received{};
    CHECK(::read(pipe, received.data(), received.size()) == 3);
    CHECK(fs::is_fifo(folder / "pipe"));
    CHECK(::close(pipe) == 0);

    const int log = ::open(folder.write("log", "before ").c_str(), O_WRONLY | O_APPEND);
    REQUIRE(log >= 0);
    write_text("/dev/fd/" + std::to_string(log), "after");
    CHECK(folder.read("log") == "before after");
    CHECK(::close(log) == 0);
}

TEST_CASE("An unwritable path is found out early") {
    const TemporaryFolder folder;
    fs::create_symlink("loop", folder / "loop");
    CHECK_THROWS_WITH(check_writable(folder.path()), mentions("folder"));
    CHECK_THROWS_WITH(check_writable(folder / "new/"), mentions("folder"));
    CHECK_THROWS_WITH(check_writable(folder / "absent/file"), mentions("absent/file: cannot create"));
    CHECK_THROWS_WITH(check_writable(folder.write("plain", "") / "file"), mentions("plain/file: cannot write"));
    CHECK_THROWS_WITH(check_writable(folder / "loop"), mentions("loop: cannot write"));
    CHECK_THROWS_WITH(check_writable(folder / std::string(300, 'n')), mentions("cannot write"));
    CHECK(folder.names() == Strings{"loop", "plain"});
}

TEST_CASE("Safetensors keep every type, scalars, empty tensors and metadata") {
    Safetensors written{.tensors = {{"scalar", Tensor::from<double>({}, {0.5})}, {"empty", Tensor::zeros({0, 3})}},
                        .metadata = {{"note", "\"größe\"\n"}}};
    for (size_t position = 0; position < std::tuple_size_v<ElementTypes>; ++position) {
        const auto type = static_cast<DataType>(position);
        written.tensors.push_back({std::string(to_string(type)), Tensor::random({3, 5}, position, 0, 100, type)});
    }
    const TemporaryFolder folder;
    write_safetensors(folder / "file", written);
    CHECK(holds_safetensors(folder / "file"));

    const Safetensors read = read_safetensors(folder / "file");
    CHECK(read.metadata == written.metadata);
    REQUIRE(read.tensors.size() == written.tensors.size());
    for (size_t position = 0; position < read.tensors.size(); ++position) {
        const auto& [name, tensor] = written.tensors[position];
        CHECK(read.tensors[position].name == name);
        CHECK(read.tensors[position].tensor.type == tensor.type);
        CHECK(to_string(read.tensors[position].tensor.shape) == to_string(tensor.shape));
        CHECK(bytes_of(read.tensors[position].tensor) == bytes_of(tensor));
    }
}

TEST_CASE("Safetensors are written as the format lays down") {
    const TemporaryFolder folder;
    const NamedTensor tensor{"a", Tensor::from<std::int16_t>({2}, {1, 258})};
    write_safetensors(folder / "file", {.tensors = {tensor}});
    CHECK(folder.read("file") ==
          raw_safetensors(R"({"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}}  )", "\1\0\2\1"s));
    CHECK_THROWS_WITH(write_safetensors(folder / "file", {.tensors = {tensor, tensor}}), mentions("'a' is taken"));
    check_every_truncation_refused(read_safetensors, folder.read("file"));
}

TEST_CASE("Safetensors may be unaligned, out of order and boolean, and may start as gzip does") {
    std::string header = R"({"b":{"dtype":"I16","shape":[1],"data_offsets":[1,3]},
                             "a":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]}})";
    header.resize(0x8b1f, ' ');
    const TemporaryFolder folder;
    const NamedTensors tensors = read_safetensors(folder.write("file", raw_safetensors(header, "\1\2\1"))).tensors;
    CHECK(tensors.at(0).tensor.values<std::uint8_t>()[0] == 1);
    CHECK(tensors.at(1).tensor.values<std::int16_t>()[0] == 258);
}

TEST_CASE("Malformed safetensors are refused") {
    const auto entry = [](const std::string& name, const std::string& shape, const std::string& offsets) {
        return '"' + name + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + '}';
    };
    const auto file = [](const std::string& entries) { return raw_safetensors('{' + entries + '}', "1234"); };
    check_refused(read_safetensors,
                  {{little_endian(100'000'001, 8) + "{}", "limit"},
                   {raw_safetensors("[]"), "not a JSON object"},
                   {raw_safetensors("{\"a\xff\":1}"), "UTF-8"},
                   {raw_safetensors("{\"a\":" + std::string(100'000, '[')), "nested"},
                   {file(R"("__metadata__":{"a":1})"), "strings"},
                   {file(R"("a":3)"), "'dtype' is missing"},
                   {file(R"("a":{"dtype":"C64","shape":[],"data_offsets":[0,8]})"), "C64"},
                   {file(entry("a", "[4]", "[0,4]") + ',' + entry("a", "[4]", "[0,4]")), "duplicate"},
                   {file(entry("a", "[4]", "[0,4]") + ',' + entry("b", "[2]", "[2,4]")), "'b' overlaps"},
                   {file(entry("a", "[2]", "[2,4]")), "gap"},
                   {file(entry("a", "[2]", "[0,2]")), "more bytes"},
                   {file(entry("a", "[3]", "[0,4]")), "takes 3 bytes"},
                   {file(entry("a", "[4]", "[4,0]")), "span -4"},
                   {file(entry("a", "[4]", "[0]")), "a start and an end"},
                   {file(entry("a", "[-4]", "[0,4]")), "list of sizes"},
                   {file(entry("a", "[4294967296,4294967296]", "[0,0]")), "tensor 'a'"},
                   {file(entry("a", "[1000000000000]", "[0,1000000000000]")), "truncated"}});
}

TEST_CASE("IDX files of every type are read, gzipped or not") {
    const auto [type, data, expected] = GENERATE(table<char, std::string, Numbers>({
        {0x08, "\x01\xff", {1, 255}},
        {0x09, "\x01\xff", {1, -1}},
        {0x0B, "\x01\x02\xff\xfe", {258, -2}},
        {0x0C, "\0\1\0\2\xff\xff\xff\xff"s, {65538, -1}},
        {0x0D, "\x3f\0\0\0\xc0\0\0\0"s, {0.5, -2}},
        {0x0E, "\x3f\xe0\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0"s, {0.5, -2}},
    }));
    const TemporaryFolder folder;
    folder.write("plain", raw_idx(type, {2, 1}, data));
    write_gzip(folder / "packed", folder.read("plain"));
    for (const char* name : {"plain", "packed"}) {
        const Tensor tensor = read_idx(folder / name);
        CHECK(to_string(tensor.shape) == "[2, 1]");
        CHECK(tensor.to_vector<double>() == expected);
    }
}

TEST_CASE("A gzipped file may hold far more than its own size") {
    std::string data(5'000'000, 'a');
    for (size_t position = 0; position < data.size(); position += 4099) data[position] = static_cast<char>(position);
    const TemporaryFolder folder;
    write_gzip(folder / "packed", raw_idx(0x08, {5000, 1000}, data));
    CHECK((bytes_of(read_idx(folder / "packed")) == data));
}

TEST_CASE("Malformed IDX files are refused") {
    const std::string whole = raw_idx(0x08, {2, 2}, "1234");
    const std::string boastful = raw_idx(0x08, {1'000'000, 1'000'000}, "1234");
    const TemporaryFolder folder;
    write_gzip(folder / "whole", whole);
    write_gzip(folder / "boastful", boastful);
    std::string bad_checksum = folder.read("whole");
    ++bad_checksum[bad_checksum.size() - 8];

    check_every_truncation_refused(read_idx, whole);
    check_every_truncation_refused(read_idx, folder.read("whole"));
    check_refused(read_idx, {{"a,b\n1,2\n", "not an IDX file"},
                             {whole + '5', "more bytes"},
                             {boastful, "truncated"},
                             {folder.read("boastful"), "truncated"},
                             {bad_checksum, "damaged"}});
    CHECK_THROWS_WITH(read_idx(folder / "absent"), mentions("absent: cannot open"));
}

TEST_CASE("NumPy files of every version, order and kind are read") {
    const auto [contents, shape, expected] = GENERATE(table<std::string, std::string, Numbers>({
        {raw_npy("'|u1'", "(2, 3)", "\1\2\3\4\5\6"), "[2, 3]", {1, 2, 3, 4, 5, 6}},
        {raw_npy("'|u1'", "(2, 3)", "\1\2\3\4\5\6", "True"), "[2, 3]", {1, 3, 5, 2, 4, 6}},
        {raw_npy("'<i2'", "(1L,)", "\1\2", "False", 2), "[1]", {513}},
        {raw_npy("'>i2'", "(1,)", "\1\2", "False", 3), "[1]", {258}},
        {raw_npy("'<f2'", "()", "\0\x38"s), "[]", {0.5}},
        {raw_npy("'|b1'", "(2,)", "\0\1"s), "[2]", {0, 1}},
        {raw_npy("'<f4'", "(0, 3)", ""), "[0, 3]", {}},
    }));
    const TemporaryFolder folder;
    const Tensor tensor = read_npy(folder.write("array.npy", contents));
    CHECK(to_string(tensor.shape) == shape);
    CHECK(tensor.to_vector<double>() == expected);
}

TEST_CASE("NumPy files are written as NumPy writes them") {
    const TemporaryFolder folder;
    const Tensor values = Tensor::from<float>({2}, {0.5, -2});
    std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
    header.resize(117, ' ');
    for (const DataType type : {DataType::F32, DataType::BF16}) {
        write_npy(folder / "array.npy", Tensor::copy_of(values, type));
        CHECK(folder.read("array.npy") == "\x93NUMPY\1\0\x76\0"s + header + '\n' + bytes_of(values));
    }
}

TEST_CASE("Malformed and unsupported NumPy files are refused") {
    check_every_truncation_refused(read_npy_file, raw_npy("'<i2'", "(2,)", "1234"));
    check_refused(read_npy_file, {{"1,2,3,4,5", "not a NumPy"},
                                  {raw_npy("'|O'", "(1,)", "pickle"), "Python objects"},
                                  {raw_npy("'<U3'", "(1,)", ""), "'U3' is not supported"},
                                  {raw_npy("[('a', '<f4')]", "(1,)", ""), "structured"},
                                  {raw_npy("''", "(1,)", ""), "'descr'"},
                                  {raw_npy("'|u1'", "(1, x)", ""), "'shape'"},
                                  {raw_npy("'|u1'", "(1,)", "1", "Perhaps"), "'fortran_order'"},
                                  {raw_npy("'|u1'", "(1,)", "1", "False", 4), "versions"},
                                  {raw_npy("'|u1'", "(1,)", "12"), "more bytes"},
                                  {raw_npy("'|u1'", "(1000000, 1000000)", "1"), "truncated"}});
}

TEST_CASE("The arrays of a .npz file are read by name") {
    const TemporaryFolder folder;
    write_zip(folder / "data.npz", {{"x.npy", raw_npy("'|u1'", "(2,)", "\1\2")},
                                    {"notes.npy", raw_npy("'|O'", "(1,)", "pickle")},
                                    {"readme.txt", "text"}});
    const NpzFile file(folder / "data.npz");
    CHECK(file.names() == Strings{"notes", "x"});
    CHECK(file.read("x").to_vector<double>() == Numbers{1, 2});
    CHECK_THROWS_WITH(file.read("notes"), mentions("data.npz: array 'notes': ") && mentions("Python objects"));
    CHECK_THROWS_WITH(NpzFile(folder.write("cut.npz", folder.read("data.npz").substr(0, 100))), mentions("truncated"));
    CHECK_THROWS_WITH(NpzFile(folder / "absent.npz"), mentions("absent.npz: cannot open"));
}

}  // namespace lamina::test
