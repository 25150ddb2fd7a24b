#include <lamina/framework/core/memory.h>

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace lamina {

Index usable_memory() {
    Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
        if (Index limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
    return bytes;
}

}  // namespace lamina
