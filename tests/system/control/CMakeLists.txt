add_executable(control_holder holder.cpp)
target_link_libraries(control_holder PRIVATE weft::weft)

weft_test(control_system LABEL system
  SOURCES foreign_data_test.cpp kill_test.cpp lease_test.cpp manifest_crash_test.cpp service_crash_test.cpp
          standard_clients_test.cpp two_hosts_test.cpp weftd_test.cpp
  LIBRARIES weft_control_rig weft_transports weft::weft)
target_compile_definitions(control_system_test PRIVATE KILL_ROUNDS=6 KILL_SUITE=AFewKills)
weft_test_runs(control_system_test weftd control_holder)

weft_test(control_kills LABEL slow SOURCES kill_test.cpp LIBRARIES weft_control_rig)
target_compile_definitions(control_kills_test PRIVATE KILL_ROUNDS=100 KILL_SUITE=AHundredKills)
weft_test_runs(control_kills_test weftd control_holder)
