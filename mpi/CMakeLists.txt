lamina_add_folder(USES framework)

# MPI is loaded only under mpirun, so nothing links it. Debian names MPICH's library after it.
set(library ${MPI_CXX_LIBRARIES})
list(FILTER library INCLUDE REGEX "/libmpi(ch)?\\.so")
if(NOT library)
    message(FATAL_ERROR "There is no libmpi.so among ${MPI_CXX_LIBRARIES}. -DLAMINA_MPI=OFF builds without MPI.")
endif()
include(LoadOnDemand)
lamina_load_on_demand(mpi_ranks.cpp LAMINA_MPI ${library})
target_include_directories(lamina_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(lamina_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
