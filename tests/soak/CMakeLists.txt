# Mixed clients under kills, freezes and partitions. `./dev soak` runs the program `soak`.
add_library(soak_parts STATIC board.cpp model.cpp)
target_include_directories(soak_parts PUBLIC ${PROJECT_SOURCE_DIR})
weft_test(soak_model LABEL unit SOURCES model_test.cpp LIBRARIES soak_parts)

add_executable(soak_client client.cpp deed.cpp heaps.cpp holder.cpp sharer.cpp worker.cpp)
target_link_libraries(soak_client PRIVATE soak_parts weft::weft GTest::gtest)

add_executable(soak census.cpp nemesis.cpp report.cpp site.cpp soak.cpp)
target_link_libraries(soak PRIVATE soak_parts weft_base weft_test_support nlohmann_json::nlohmann_json)
weft_test_runs(soak soak_client weftd weft_command)

add_test(NAME Soak.AMinute COMMAND soak --duration 1min --seed 1)
set_tests_properties(Soak.AMinute PROPERTIES LABELS slow TIMEOUT 1200 PROCESSORS 2
                                             SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
