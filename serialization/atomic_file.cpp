#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

namespace lamina {
namespace {

namespace fs = std::filesystem;

void require(bool succeeded, std::string_view action) {
    if (!succeeded) fail("cannot {}: {}", action, system_reason());
}

class Descriptor {
public:
    Descriptor(const Path& path, int flags, std::string_view action)
        : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
        require(number_ >= 0, action);
    }
    ~Descriptor() {
        if (number_ >= 0) ::close(number_);  // Only on the way out of another error, which is the one to report.
    }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    [[nodiscard]] int number() const { return number_; }
    void close() { require(::close(std::exchange(number_, -1)) == 0, "write"); }

private:
    int number_;
};

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// What the names of a file's drafts start with. It is short, since the file's own may be as long as a name can be.
std::string draft_prefix(const Path& destination) {
    return fmt::format(".lamina-{:016x}-", std::hash<std::string>{}(destination.filename().string()));
}

/// A new file beside `destination` that disappears unless it is renamed.
class Draft {
public:
    explicit Draft(const Path& destination)
        : path_(folder_of(destination) /
                fmt::format("{}{:08x}.tmp", draft_prefix(destination), std::random_device{}())),
          file_(path_, O_WRONLY | O_CREAT | O_EXCL, "create a file in " + folder_of(destination).string()) {}
    ~Draft() {
        if (!renamed_) ::unlink(path_.c_str());
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;

    [[nodiscard]] ByteWriter writer() const { return ByteWriter(file_.number()); }

    void copy_permissions(const Path& original) const {
        struct stat status = {};
        if (::stat(original.c_str(), &status) != 0) return;  // There is no original yet.
        require(::fchmod(file_.number(), status.st_mode & ACCESSPERMS) == 0, "keep the permissions");
    }

    void rename_to(const Path& destination) {
        require(::fsync(file_.number()) == 0, "write");
        file_.close();
        require(::rename(path_.c_str(), destination.c_str()) == 0, "replace the file");
        renamed_ = true;
    }

private:
    Path path_;
    Descriptor file_;
    bool renamed_ = false;
};

/// A rename survives a power cut only once its folder is flushed.
void flush_folder(const Path& path) {
    Descriptor folder(path, O_RDONLY | O_DIRECTORY, "open the folder");
    require(::fsync(folder.number()) == 0 || errno == EINVAL, "flush the folder");  // EINVAL: nothing to flush.
    folder.close();
}

/// The links in /proc stand for open descriptors, whatever file they seem to name.
bool is_descriptor_link(const Path& path) {
    std::error_code unknown;
    return fs::is_symlink(path, unknown) && fs::canonical(folder_of(path), unknown).string().starts_with("/proc/");
}

/// Unlike `canonical`, also follows a link to a file that does not exist yet.
Path follow_links(Path path) {
    constexpr int max_links = 40;  // The system's own limit, beyond which it reports a loop.
    for (int links = 0; links < max_links && !is_descriptor_link(path); ++links) {
        std::error_code not_a_link;
        const Path target = fs::read_symlink(path, not_a_link);
        if (not_a_link) break;
        path = path.parent_path() / target;
    }
    return path;
}

void check_replaceable(const Path& path) {
    std::error_code unknown;
    if (fs::is_directory(path, unknown) || !path.has_filename()) fail("this names a folder; name a file to write");
    require(::access(path.c_str(), W_OK) == 0 || errno == ENOENT, "write");
}

}  // namespace

void ByteWriter::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno == EINTR) continue;
        require(written >= 0, "write");
        bytes.remove_prefix(static_cast<size_t>(written));
    }
}

void ByteWriter::write(const TensorView& tensor) const {
    const Tensor host = tensor.device == Device::Cpu ? Tensor(tensor, nullptr) : Tensor::copy_of(tensor, tensor.type);
    write({static_cast<const char*>(host.data), static_cast<size_t>(host.bytes())});
}

void ByteWriter::write_little_endian(std::uint64_t value, size_t bytes) const {
    std::string encoded;
    for (; encoded.size() < bytes; value >>= 8U) encoded.push_back(static_cast<char>(value & 0xFFU));
    write(encoded);
}

void write_atomically(const Path& path, const std::function<void(const ByteWriter&)>& contents) {
    within(path.string(), [&] {
        check_replaceable(path);
        if (is_stream(path)) {
            Descriptor stream(path, O_WRONLY | O_APPEND, "write");
            contents(ByteWriter(stream.number()));
            stream.close();
            return;
        }
        const Path destination = follow_links(path);
        Draft draft(destination);
        draft.copy_permissions(destination);
        contents(draft.writer());
        draft.rename_to(destination);
        flush_folder(folder_of(destination));
    });
}

void check_writable(const Path& path) {
    within(path.string(), [&] {
        check_replaceable(path);
        if (!is_stream(path)) Draft(follow_links(path)).writer().write("A full disk refuses even this.");
    });
}

void remove_drafts_of(const Path& path) {
    const Path destination = follow_links(path);
    const std::string prefix = draft_prefix(destination);
    std::error_code ignored;  // What cannot be listed or removed does no harm.
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(destination), ignored))
        if (entry.path().filename().string().starts_with(prefix)) fs::remove(entry.path(), ignored);
}

bool is_stream(const Path& path) {
    std::error_code unknown;
    return fs::is_other(path, unknown) || is_descriptor_link(follow_links(path));
}

}  // namespace lamina
