weft_test(tools LABEL system SOURCES regions_test.cpp up_test.cpp usage_test.cpp
                             LIBRARIES weft_test_support nlohmann_json::nlohmann_json)
weft_test_runs(tools_test weft_command weftd)
