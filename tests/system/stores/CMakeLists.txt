# Persistent pools and windows. A file stands for each device here, and tests/lab has the devices.
weft_test(stores LABEL system SOURCES device_test.cpp persistence_test.cpp window_test.cpp
  LIBRARIES weft::weft weft_test_support)
weft_test(stores_kill LABEL slow SOURCES kill_test.cpp LIBRARIES weft::weft weft_test_support)
weft_test(coherence LABEL unit SOURCES coherence_test.cpp LIBRARIES weft_transports weft_test_support)
weft_test_runs(stores_test weftd weft_command)
weft_test_runs(stores_kill_test weftd)
