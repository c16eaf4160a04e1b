# Block regions from real agents. tests/lab has Linux's host and target.
weft_test(blocks LABEL system
  SOURCES ../allocations.cpp ../clients.cpp commands_test.cpp leases_test.cpp loss_test.cpp
  LIBRARIES weft::weft weft_test_support)
weft_test_runs(blocks_test weftd weft_command)
