weft_test(allocator LABEL unit
  SOURCES arena_test.cpp heap_growth_test.cpp heap_test.cpp heap_threads_test.cpp host_memory_test.cpp
          persistent_file_test.cpp
  LIBRARIES weft_allocator weft_test_support)

weft_test(allocator_api LABEL system SOURCES api_test.cpp leases_test.cpp LIBRARIES weft weft_test_support)
weft_test_runs(allocator_api_test weftd)

weft_test(shared_heap LABEL system
  SOURCES shared_damage_test.cpp shared_heap_test.cpp shared_kill_test.cpp shared_process_test.cpp
          shared_step_test.cpp
  LIBRARIES weft weft_test_support)
weft_test_runs(shared_heap_test weftd)

weft_test(persistent_heap LABEL system SOURCES persistent_heap_test.cpp LIBRARIES weft weft_test_support)
weft_test_runs(persistent_heap_test weftd)
