add_subdirectory(libfabric)
add_subdirectory(malloc)
