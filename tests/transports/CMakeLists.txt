weft_test(program LABEL unit
  SOURCES program/inbox_test.cpp program/layout_test.cpp program/serve_test.cpp
  LIBRARIES weft_transports PkgConfig::highway)

weft_test(server LABEL system
  SOURCES server/untrusted_client_test.cpp
  LIBRARIES weft_runtime weft_test_support)
weft_test_runs(server_test weftd)
