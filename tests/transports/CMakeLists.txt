weft_test(program LABEL unit
  SOURCES errands_test.cpp courier/matcher_test.cpp link/nearness_test.cpp mapped/pmem_test.cpp
          mirror/replica_test.cpp verbs/partition_test.cpp verbs/staging_test.cpp
          program/inbox_test.cpp program/layout_test.cpp program/serve_test.cpp
  LIBRARIES weft_courier weft_test_support PkgConfig::highway)

weft_test(server LABEL system
  SOURCES server/untrusted_client_test.cpp
  LIBRARIES weft_runtime weft_test_support)
weft_test_runs(server_test weftd)

weft_test(rails LABEL system
  SOURCES link/rail_sets_test.cpp link/rails_test.cpp
  LIBRARIES weft::weft weft_transports weft_test_support)

weft_test(nvme LABEL system
  SOURCES nvme/host_test.cpp nvme/relay.cpp nvme/target_test.cpp
  LIBRARIES weft::weft weft_nvme_target weft_test_support)
