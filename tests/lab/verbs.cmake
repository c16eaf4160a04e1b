weft_lab_program(verbs SOURCES verbs_test.cpp ../system/allocations.cpp ../system/clients.cpp
                       LIBRARIES weft::weft weft_test_support)
weft_lab_program(verbs_keys SOURCES verbs_keys_test.cpp rxm_close_test.cpp LIBRARIES weft_runtime weft_test_support)

add_executable(put_cost put_cost.cpp)
target_compile_options(put_cost PRIVATE -O2)
target_link_libraries(put_cost PRIVATE weft::weft ${CMAKE_DL_LIBS})
target_link_options(put_cost PRIVATE LINKER:--export-dynamic-symbol=dlsym)

weft_lab_test(Verbs OPTIONS --rdma
  COMMAND sh -ec "verbs_test --gtest_filter='Verbs.*'
                  WEFT_TRANSPORT=verbs weft up -- ${PROJECT_BINARY_DIR}/examples/tour"
  RUNS verbs_test weft_command weftd example_tour)

weft_lab_test(VerbsFailures SLOW OPTIONS --rdma
  COMMAND sh -ec "verbs_keys_test && verbs_test --gtest_filter='-Verbs.*'"
  RUNS verbs_test verbs_keys_test weftd)

weft_lab_test(VerbsPromises SLOW OPTIONS --rdma
  COMMAND system_test --gtest_filter=Tenants.*/verbs:SharedCounter.*/verbs:Fork.*/verbs:Tickets.*/verbs
  RUNS system_test)

weft_lab_test(VerbsMirrors SLOW OPTIONS --rdma --env "RC_PARAMS=seed=1 max_success=30"
  COMMAND sh -ec "conformance_test verbs_mirror --gtest_brief=1
                  copies_test --gtest_filter=Mirror.Reads*/verbs:Mirror.Outlives*/verbs:DrainUnderLoad.*/verbs"
  RUNS conformance_test copies_test)

weft_lab_test(VerbsInstructions SLOW OPTIONS --rdma COMMAND count-put RUNS put_cost)

weft_lab_test(VerbsConformance SLOW OPTIONS --rdma --env "RC_PARAMS=seed=1 max_success=30"
  COMMAND sh -ec "for way in verbs verbs_pinned verbs_one_sided verbs_exposed rxm
                  do conformance_test $way --gtest_brief=1
                  done"
  RUNS conformance_test)

weft_lab_test(VerbsBench SLOW OPTIONS --rdma --env WEFT_TIMEOUT=60s COMMAND bench-on-adapter RUNS weft-bench weft_command)

weft_lab_test(VerbsProvider SLOW OPTIONS --rdma COMMAND provider_test --gtest_filter=*/verbs:-*BusyForLong* RUNS provider_test)
