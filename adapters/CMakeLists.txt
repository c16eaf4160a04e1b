add_subdirectory(malloc)
