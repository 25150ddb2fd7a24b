# MPI's headers and its shared C library, which Debian names after MPICH if it is that one's.
find_package(MPI QUIET COMPONENTS CXX)
set(MpiLibrary_LIBRARY ${MPI_CXX_LIBRARIES})
list(FILTER MpiLibrary_LIBRARY INCLUDE REGEX "/libmpi(ch)?\\.so")

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(MpiLibrary REQUIRED_VARS MpiLibrary_LIBRARY MPI_CXX_FOUND)
