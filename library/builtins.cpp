#include <lamina/cpu/builtins.h>
#include <lamina/framework/builtins.h>
#include <lamina/framework/core/registry.h>
#include <lamina/operators/builtins.h>

#ifdef LAMINA_HAS_ONEDNN
#include <lamina/cpu/onednn/builtins.h>
#endif
#ifdef LAMINA_HAS_CUDA
#include <lamina/cuda/builtins.h>
#endif
#ifdef LAMINA_HAS_NCCL
#include <lamina/cuda/nccl/nccl_collective.h>
#endif
#ifdef LAMINA_HAS_MPI
#include <lamina/mpi/builtins.h>
#endif

namespace lamina {

void register_builtins() {
    register_framework();
    register_operators();
    cpu::register_kernels();
#ifdef LAMINA_HAS_ONEDNN
    cpu::register_onednn_kernels();
#endif
#ifdef LAMINA_HAS_CUDA
    cuda::register_backend_and_kernels();
#endif
#ifdef LAMINA_HAS_NCCL
    cuda::register_nccl();
#endif
#ifdef LAMINA_HAS_MPI
    mpi::register_ranks();
#endif
}

}  // namespace lamina
