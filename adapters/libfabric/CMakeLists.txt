# It has a runtime of its own inside, so it is one file, and an application's libweft need not be of its release.
add_library(weft-fi MODULE
  address_set.cpp addresses.cpp atomic_calls.cpp collective_calls.cpp completions.cpp counter.cpp domain.cpp
  endpoint.cpp events.cpp extension_calls.cpp groups.cpp info.cpp memory_calls.cpp message_calls.cpp object.cpp
  provider.cpp receive.cpp regions.cpp registration.cpp statistics.cpp transmit.cpp waitable.cpp)
target_compile_definitions(weft-fi PRIVATE
  WEFT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} WEFT_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(weft-fi PRIVATE weft_courier weft_runtime PkgConfig::libfabric)
# libfabric says nothing when a provider fails to load, and closes it at exit, when a thread may still run.
target_link_options(weft-fi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                    LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(weft-fi PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
