# One suite, run once for each way to reach memory. Loading libfabric is slow, so a path is one process.
add_executable(conformance_test
  backing.cpp main.cpp model.cpp property.cpp site.cpp
  atomics_test.cpp blocks_test.cpp chains_test.cpp costs_test.cpp errors_test.cpp persist_test.cpp queue_test.cpp
  random_chains_test.cpp transfers_test.cpp waiting_test.cpp)
target_link_libraries(conformance_test PRIVATE weft::weft weft_test_support rapidcheck GTest::gtest)
weft_test_runs(conformance_test weftd)

foreach(path embedded mapped tcp shm tcp_strict tcp_strict_pinned tcp_one_sided file file_tcp mirror exposed
             nvme nvme_file)
  add_test(NAME Conformance.${path} COMMAND conformance_test ${path} --gtest_brief=1)
  set_tests_properties(Conformance.${path} PROPERTIES LABELS conformance TIMEOUT 300)
endforeach()
