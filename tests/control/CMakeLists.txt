add_library(weft_control_rig STATIC rig.cpp vendor.cpp web.cpp)
target_link_libraries(weft_control_rig PUBLIC weft_control_daemon weft_test_support GTest::gmock)

weft_test(control LABEL unit
  SOURCES access_test.cpp aggregation_test.cpp client_test.cpp composer_test.cpp composition_test.cpp
          events_test.cpp foreign_pool_test.cpp http_test.cpp mockups_test.cpp protocol_test.cpp
          registration_test.cpp renewal_test.cpp routes_test.cpp state_directory_test.cpp store_test.cpp
  LIBRARIES weft_control_rig OpenSSL::SSL SQLite::SQLite3)
