#pragma once

namespace lamina {

/// Where a launcher such as mpirun put this process. The environment tells it, so asking starts nothing.
struct Placement {
    int rank = 0;
    int ranks = 1;

    // On this machine.
    int local_rank = 0;
    int local_ranks = 1;
};

const Placement& placement();

/// Those that this process may run on.
int own_cores();

/// An equal share, for each rank on this machine, of the cores that the launcher may use. At least one.
int cores_for_each_rank();

}  // namespace lamina
