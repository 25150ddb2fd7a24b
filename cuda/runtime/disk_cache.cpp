#include <lamina/cuda/runtime/disk_cache.h>

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace lamina::cuda {
namespace {

namespace fs = std::filesystem;

fs::path folder() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Lamina never sets one.
        return fs::path(value ? value : "");
    };
    if (fs::path chosen = variable("LAMINA_CACHE"); !chosen.empty()) return chosen;
    if (const fs::path cache = variable("XDG_CACHE_HOME"); !cache.empty()) return cache / "lamina";
    if (const fs::path home = variable("HOME"); !home.empty()) return home / ".cache" / "lamina";
    return {};
}

constexpr size_t digest_size = 16;

std::string digest(std::string_view text) { return fmt::format("{:016x}", std::hash<std::string_view>{}(text)); }

}  // namespace

// A file is the whole key, the value's digest and the value, so neither a clash of names nor a torn write misleads.
std::optional<std::string> read_cache(std::string_view key) {
    if (folder().empty()) return std::nullopt;
    std::ostringstream stream;
    stream << std::ifstream(folder() / digest(key), std::ios::binary).rdbuf();
    const std::string_view text = stream.view();
    if (!text.starts_with(key) || text.size() < key.size() + digest_size) return std::nullopt;

    const std::string_view value = text.substr(key.size() + digest_size);
    if (text.substr(key.size(), digest_size) != digest(value)) return std::nullopt;
    return std::string(value);
}

void write_cache(std::string_view key, std::string_view value) {
    if (folder().empty()) return;
    std::error_code ignored;
    fs::create_directories(folder(), ignored);

    const fs::path path = folder() / digest(key);
    const fs::path aside = fmt::format("{}.{}", path.string(), gettid());
    std::ofstream(aside, std::ios::binary) << key << digest(value) << value;
    fs::rename(aside, path, ignored);
}

}  // namespace lamina::cuda
