# Slurm loads it, and provides its spank_ and slurm_ symbols. It must be built against that Slurm's headers.
find_path(SLURM_INCLUDE_DIR slurm/spank.h)
if(NOT SLURM_INCLUDE_DIR)
  message(STATUS "slurm/spank.h is missing, so libweft-slurm.so is not built")
  return()
endif()
add_library(weft-slurm MODULE held_job.cpp plugin.cpp)
target_include_directories(weft-slurm PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(weft-slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(weft-slurm PRIVATE weft_headers ${CMAKE_DL_LIBS})
target_compile_options(weft-slurm PRIVATE -fno-sanitize=all)
target_link_options(weft-slurm PRIVATE -fno-sanitize=all
                                       LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(weft-slurm weft_layer_check)
