#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/npz.h>

#include <zip.h>

#include <utility>

namespace lamina {
namespace {

constexpr std::string_view array_suffix = ".npy";

std::shared_ptr<zip> open_archive(const Path& path) {
    int code = 0;
    if (zip* const archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return {archive, zip_discard};
    // A zip archive's directory comes last, so a truncated one is not recognised.
    if (code == ZIP_ER_NOZIP) fail("{}: the file is truncated, or is not a NumPy .npz file", path.string());

    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    fail("{}: cannot open: {}", path.string(), reason);
}

ByteReader::Source open_member(zip* archive, const std::string& name) {
    zip_file_t* const opened = zip_fopen(archive, name.c_str(), 0);
    if (opened == nullptr) fail("cannot open: {}", zip_strerror(archive));
    return [member = std::shared_ptr<zip_file_t>(opened, zip_fclose)](char* buffer, Index capacity) {
        const zip_int64_t count = zip_fread(member.get(), buffer, static_cast<zip_uint64_t>(capacity));
        if (count < 0) fail("cannot read: {}; copy or download the file again", zip_file_strerror(member.get()));
        return Index{count};
    };
}

}  // namespace

NpzFile::NpzFile(Path path) : path_(std::move(path)), archive_(open_archive(path_)) {
    for (zip_int64_t member = 0; member < zip_get_num_entries(archive_.get(), 0); ++member) {
        const char* const stored = zip_get_name(archive_.get(), static_cast<zip_uint64_t>(member), 0);
        if (stored == nullptr) fail("{}: cannot read: {}", path_.string(), zip_strerror(archive_.get()));
        const std::string_view name = stored;
        if (name.ends_with(array_suffix)) names_.emplace_back(name.substr(0, name.size() - array_suffix.size()));
    }
}

Tensor NpzFile::read(const std::string& name) const {
    return within(fmt::format("{}: array '{}'", path_.string(), name), [&] {
        ByteReader member(open_member(archive_.get(), name + std::string(array_suffix)), stored_size(path_));
        return read_npy(member);
    });
}

}  // namespace lamina
