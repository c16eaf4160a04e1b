weft_layer(allocator arena.cpp bookkeeping.cpp central.cpp failure.cpp heap.cpp pages.cpp ranges.cpp thread_caches.cpp)
target_link_libraries(weft_allocator PUBLIC weft_base)
target_sources(weft_allocator PRIVATE host/memory.cpp host/nodes.cpp host/plan.cpp host/stripes.cpp)
target_sources(weft_allocator PRIVATE shared/blocks.cpp shared/heap.cpp shared/lock.cpp shared/pending.cpp
                                      shared/roots.cpp shared/signature.cpp shared/transaction.cpp)
