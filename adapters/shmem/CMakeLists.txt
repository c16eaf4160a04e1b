# It has a runtime of its own inside, as the libfabric provider does. PMIx is loaded on need.
add_library(weft-shmem SHARED
  access.cpp context.cpp ending.cpp executable.cpp group.cpp heaps.cpp job.cpp lock.cpp overlay.cpp
  roll.cpp settings.cpp
  space.cpp teams.cpp waiter.cpp watcher.cpp
  launchers/launcher.cpp launchers/pmi.cpp launchers/pmix.cpp
  routines/atomics.cpp routines/collectives.cpp routines/memory.cpp routines/setup.cpp routines/teams.cpp
  routines/transfers.cpp routines/waits.cpp)
add_library(weft::shmem ALIAS weft-shmem)
target_include_directories(weft-shmem INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/weft/shmem>
                                                $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/weft/shmem>)
target_include_directories(weft-shmem SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
target_compile_definitions(weft-shmem PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft-shmem PRIVATE weft_runtime PkgConfig::sodium)
# Its handlers of fork and exit outlive any dlclose.
target_link_options(weft-shmem PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                       LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(weft-shmem PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME shmem
                                            LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# The wrapper finds the headers and the library from its own folder.
function(weft_oshcc folder to_headers to_libraries)
  configure_file(weft-oshcc ${PROJECT_BINARY_DIR}/${folder}/weft-oshcc @ONLY)
endfunction()
weft_oshcc(bin ../include ../lib)
weft_oshcc(packaging ${weft_bin_to_headers} ${weft_bin_to_libraries})
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()
