add_subdirectory(libfabric)
add_subdirectory(malloc)
add_subdirectory(shmem)
add_subdirectory(slurm)
