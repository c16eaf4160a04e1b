# Mirrors and drains.
add_library(copies_rig STATIC rig.cpp workers.cpp ../clients.cpp)
target_link_libraries(copies_rig PUBLIC weft::weft weft_test_support nlohmann_json::nlohmann_json)
weft_test(copies LABEL system SOURCES chaos_test.cpp drain_test.cpp mirror_test.cpp LIBRARIES copies_rig)
weft_test(copies_chaos LABEL slow SOURCES chaos_test.cpp LIBRARIES copies_rig)
target_compile_definitions(copies_chaos_test PRIVATE SLOW)
weft_test_runs(copies_test weftd weft_command)
weft_test_runs(copies_chaos_test weftd weft_command)
