weft_test(allocator LABEL unit SOURCES arena_test.cpp heap_growth_test.cpp heap_test.cpp
                               LIBRARIES weft_allocator weft_test_support)

weft_test(allocator_api LABEL system SOURCES api_test.cpp LIBRARIES weft weft_test_support)
weft_test_runs(allocator_api_test weftd)
