#include <lamina/framework/core/placement.h>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace lamina {
namespace {

/// The number that starts the first of the variables that has one.
std::optional<int> number_in(std::initializer_list<const char*> variables) {
    for (const char* variable : variables) {
        const char* text = std::getenv(variable);
        if (int number = 0; text && std::from_chars(text, text + std::strlen(text), number).ec == std::errc{})
            return number;
    }
    return std::nullopt;
}

// The names are those of Open MPI, of MPICH and its kin, and of Slurm.
Placement read_placement() {
    const std::optional<int> rank = number_in({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"});
    if (!rank) return {};
    return {
        *rank, number_in({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}).value_or(1),
        number_in({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}).value_or(0),
        std::max(
            1, number_in({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"}).value_or(1))};
}

int cores_of(pid_t process) {
    cpu_set_t cores;
    if (sched_getaffinity(process, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
    return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

const Placement& placement() {
    static const Placement found = read_placement();
    return found;
}

int own_cores() { return cores_of(getpid()); }

int cores_for_each_rank() {
    static const int cores = std::max(1, cores_of(getppid()) / placement().local_ranks);
    return cores;
}

}  // namespace lamina
