weft_test(bench_harness LABEL bench SOURCES harness_test.cpp LIBRARIES weft_bench_harness)

weft_test(bench LABEL bench SOURCES bench_test.cpp schedule_test.cpp sweep_test.cpp
                            LIBRARIES weft_test_support nlohmann_json::nlohmann_json)
weft_test_runs(bench_test weft-bench weft-microbench)

weft_test(examples LABEL system SOURCES examples_test.cpp LIBRARIES weft_test_support)
weft_test_runs(examples_test weft_command weftd
  example_hello example_tour example_column example_halo example_hash_table example_demo)
