# find_package(weft) gives weft::weft, and weft::shmem for OpenSHMEM programs.
include("${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake")
