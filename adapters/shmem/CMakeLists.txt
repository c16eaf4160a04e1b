# It has a runtime of its own inside, as the libfabric provider does. PMIx is loaded on need.
add_library(weft-shmem SHARED
  access.cpp context.cpp ending.cpp executable.cpp group.cpp heaps.cpp job.cpp lock.cpp overlay.cpp
  roll.cpp settings.cpp
  space.cpp teams.cpp waiter.cpp watcher.cpp
  launchers/launcher.cpp launchers/pmi.cpp launchers/pmix.cpp
  routines/atomics.cpp routines/collectives.cpp routines/memory.cpp routines/setup.cpp routines/teams.cpp
  routines/transfers.cpp routines/waits.cpp)
target_include_directories(weft-shmem INTERFACE ${PROJECT_SOURCE_DIR}/include/weft/shmem)
target_include_directories(weft-shmem SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
target_compile_definitions(weft-shmem PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft-shmem PRIVATE weft_runtime PkgConfig::sodium)
# Its handlers of fork and exit outlive any dlclose.
target_link_options(weft-shmem PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                       LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(weft-shmem PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                            LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# The wrapper finds the headers and the library beside its own folder.
configure_file(weft-oshcc ${PROJECT_BINARY_DIR}/bin/weft-oshcc COPYONLY)
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()
