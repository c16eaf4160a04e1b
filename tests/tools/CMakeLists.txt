weft_test(tools LABEL system SOURCES regions_test.cpp service_test.cpp up_test.cpp usage_test.cpp
                             LIBRARIES weft_control_rig)
weft_test_runs(tools_test weft_command weftd)
