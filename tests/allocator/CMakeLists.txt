weft_test(allocator LABEL unit SOURCES arena_test.cpp heap_growth_test.cpp heap_test.cpp
                               LIBRARIES weft_allocator weft_test_support)
