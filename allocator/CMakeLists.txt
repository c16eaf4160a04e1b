# The heap proper, which libweft-malloc compiles too: it needs nothing but the C library.
set(heap_sources failure.cpp growth.cpp heap.cpp lock.cpp page_map.cpp pages.cpp quarantine.cpp ranges.cpp
                 roster.cpp supply.cpp thread_cache.cpp zone.cpp
                 host/memory.cpp host/nodes.cpp host/plan.cpp host/stripes.cpp)

weft_layer(allocator ${heap_sources}
  arena.cpp
  bookkeeping.cpp
  persistent/heap.cpp
  persistent/pool.cpp
  persistent/size_classes.cpp
  persistent/transaction.cpp
  shared/blocks.cpp
  shared/heap.cpp
  shared/lock.cpp
  shared/pending.cpp
  shared/roots.cpp
  shared/signature.cpp
  shared/transaction.cpp)
target_link_libraries(weft_allocator PUBLIC weft_base)
target_include_directories(weft_allocator SYSTEM PUBLIC ${pmemobj_INCLUDE_DIRS})

list(TRANSFORM heap_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(WEFT_HEAP_SOURCES ${heap_sources} PARENT_SCOPE)
