#include <lamina/framework/core/control_groups.h>
#include <lamina/framework/core/memory.h>

#include <unistd.h>

#include <algorithm>
#include <fstream>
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

}  // namespace

Index usable_memory() {
    return std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), ControlGroups().memory_bytes());
}

Index free_memory() {
    const Index within_limit = usable_memory() - reported_bytes("/proc/self/status", "RssAnon:").value_or(0);
    return std::min(within_limit, reported_bytes("/proc/meminfo", "MemAvailable:").value_or(within_limit)) +
           reported_bytes("/proc/meminfo", "SwapFree:").value_or(0);
}

}  // namespace lamina
