add_subdirectory(weft)
add_subdirectory(weftd)
