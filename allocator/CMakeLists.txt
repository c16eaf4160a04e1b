weft_layer(allocator arena.cpp bookkeeping.cpp central.cpp failure.cpp heap.cpp pages.cpp ranges.cpp thread_caches.cpp)
target_link_libraries(weft_allocator PUBLIC weft_base)
