add_library(weft_control_rig STATIC rig.cpp vendor.cpp web.cpp)
target_link_libraries(weft_control_rig PUBLIC weft_control_daemon weft_test_support GTest::gmock)

weft_test(control LABEL unit
  SOURCES access_test.cpp aggregation_test.cpp client_test.cpp composer_test.cpp composition_test.cpp
          events_test.cpp foreign_pool_test.cpp http_test.cpp job_test.cpp mockups_test.cpp power_test.cpp
          protocol_test.cpp registration_test.cpp renewal_test.cpp routes_test.cpp state_directory_test.cpp
          store_contract_test.cpp store_test.cpp
  LIBRARIES weft_control_rig OpenSSL::SSL SQLite::SQLite3)
set_source_files_properties(store_contract_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "STORE=$<TARGET_PROPERTY:STORE>;STORE_SUITE=Store$<TARGET_PROPERTY:STORE>")
set_target_properties(control_test PROPERTIES STORE OnSqlite)

weft_test(postgres_store LABEL slow_sanitized SOURCES store_contract_test.cpp LIBRARIES weft_control_rig SQLite::SQLite3)
set_target_properties(postgres_store_test PROPERTIES STORE OnPostgres)
