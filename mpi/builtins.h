#pragma once

namespace lamina::mpi {

/// Makes `Ranks::of_job` use MPI. The library is not loaded before that finds other ranks.
void register_ranks();

}  // namespace lamina::mpi
