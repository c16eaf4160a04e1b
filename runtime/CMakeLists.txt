weft_layer(runtime
  api/arena.cpp
  api/boundary.cpp
  api/heap.cpp
  api/paged.cpp
  api/persistent_heap.cpp
  api/place.cpp
  api/program.cpp
  api/queue.cpp
  api/region.cpp
  api/runtime.cpp
  api/shared_heap.cpp
  birth.cpp
  block_route.cpp
  device_route.cpp
  events.cpp
  heap_memory.cpp
  lease_memory.cpp
  links.cpp
  mapped_route.cpp
  paging/area.cpp
  paging/cache.cpp
  paging/eviction.cpp
  paging/faults.cpp
  paging/hints.cpp
  paging/pager.cpp
  paging/streams.cpp
  paging/view.cpp
  pursuer.cpp
  pursuit.cpp
  queue.cpp
  region.cpp
  route.cpp
  runtime.cpp
  steward.cpp
  strays.cpp
  visitors.cpp
  window_route.cpp)
target_link_libraries(weft_runtime PUBLIC weft_allocator weft_control weft_transports PRIVATE Boost::headers)

add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_runtime>)
target_link_libraries(weft PUBLIC weft_headers PRIVATE weft_runtime)
# Its threads and its fork handler outlive any dlclose.
target_link_options(weft PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libweft.map
                                 LINKER:-z,defs LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libweft.map)
