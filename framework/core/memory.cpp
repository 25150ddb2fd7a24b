#include <lamina/framework/core/memory.h>

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace lamina {
namespace {

/// From a line such as "MemAvailable: 1024 kB".
std::optional<Index> reported_bytes(const char* file, std::string_view heading) {
    std::ifstream words(file);
    for (std::string word; words >> word;)
        if (Index kibibytes = 0; word == heading && words >> kibibytes) return kibibytes << 10;
    return std::nullopt;
}

/// The least limit of the process's control group and those above it. Its path is listed after `marker`.
Index limit_of_groups(const std::string& root, const char* file, std::string_view marker) {
    std::filesystem::path group = "/";
    std::ifstream listing("/proc/self/cgroup");
    for (std::string line; std::getline(listing, line);)
        if (const size_t at = line.find(marker); at != std::string::npos) group = line.substr(at + marker.size());

    Index least = std::numeric_limits<Index>::max();
    for (;; group = group.parent_path()) {
        if (Index limit = 0; std::ifstream(root + (group / file).string()) >> limit) least = std::min(least, limit);
        if (!group.has_relative_path()) return least;
    }
}

}  // namespace

Index usable_memory() {
    return std::min({sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                     limit_of_groups("/sys/fs/cgroup", "memory.max", "0::"),
                     limit_of_groups("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ":memory:")});
}

Index free_memory() {
    const Index within_limit = usable_memory() - reported_bytes("/proc/self/status", "RssAnon:").value_or(0);
    return std::min(within_limit, reported_bytes("/proc/meminfo", "MemAvailable:").value_or(within_limit)) +
           reported_bytes("/proc/meminfo", "SwapFree:").value_or(0);
}

}  // namespace lamina
