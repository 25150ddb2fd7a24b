lamina_add_folder(USES framework)

include(LoadOnDemand)
lamina_load_on_demand(mpi_ranks.cpp LAMINA_MPI ${MpiLibrary_LIBRARY})
target_include_directories(lamina_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(lamina_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
