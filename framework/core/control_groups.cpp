#include <lamina/framework/core/control_groups.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace lamina {
namespace {

using std::filesystem::path;

constexpr Index unlimited = std::numeric_limits<Index>::max();

/// The process's group and those above it, under a controller of version 1, or with "" in version 2.
std::vector<path> folders_of(const path& root, const std::string& controller) {
    // A line is such as "4:cpu,cpuacct:/docker/3f2a", or "0::/user.slice".
    path group = "/";
    std::ifstream listing(root / "proc/self/cgroup");
    for (std::string number, names, place;
         std::getline(listing, number, ':') && std::getline(listing, names, ':') && std::getline(listing, place);)
        if (("," + names + ",").find("," + controller + ",") != std::string::npos) group = place;

    std::vector<path> folders;
    for (;; group = group.parent_path()) {
        folders.push_back(root / "sys/fs/cgroup" / controller / group.relative_path());
        if (!group.has_relative_path()) return folders;
    }
}

/// A file that is missing or says "max" or -1 sets no limit.
Index limit_in(std::istream&& file) {
    Index limit = 0;
    return file >> limit && limit > 0 ? limit : unlimited;
}

Index processors_for(Index quota, Index period) {
    return quota == unlimited || period == unlimited ? unlimited : divide_up(quota, period);
}

}  // namespace

Index ControlGroups::memory_bytes() const {
    Index least = unlimited;
    for (const path& folder : folders_of(root_, ""))
        least = std::min(least, limit_in(std::ifstream(folder / "memory.max")));
    for (const path& folder : folders_of(root_, "memory"))
        least = std::min(least, limit_in(std::ifstream(folder / "memory.limit_in_bytes")));
    return least;
}

Index ControlGroups::processors() const {
    Index least = unlimited;
    for (const path& folder : folders_of(root_, ""))
        if (Index quota = 0, period = 0; std::ifstream(folder / "cpu.max") >> quota >> period && period > 0)
            least = std::min(least, processors_for(quota, period));
    for (const path& folder : folders_of(root_, "cpu"))
        least = std::min(least, processors_for(limit_in(std::ifstream(folder / "cpu.cfs_quota_us")),
                                               limit_in(std::ifstream(folder / "cpu.cfs_period_us"))));
    return least;
}

}  // namespace lamina
