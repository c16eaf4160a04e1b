weft_lab_program(devices SOURCES devices_test.cpp LIBRARIES weft::weft weft_test_support)
set(devices_programs devices_test conformance_test weftd weft_command)

weft_lab_test(Devices SLOW OPTIONS --dax --cxl --far-node
  COMMAND devices_test --gtest_filter=-TwoGuests.* RUNS ${devices_programs})
weft_lab_test(TwoGuests ON_HOST COMMAND two-guests devices_test --gtest_filter=TwoGuests.* RUNS devices_test)

weft_lab_test(Conformance.dax SLOW OPTIONS --dax --env "RC_PARAMS=seed=1 max_success=30"
  COMMAND conformance_test dax --gtest_brief=1 RUNS ${devices_programs})
weft_lab_test(Conformance.dax_served SLOW OPTIONS --dax --rdma
  COMMAND sh -ec "conformance_test dax_tcp $0 && conformance_test dax_verbs $0" --gtest_filter=Persist.*:Costs.*
  RUNS ${devices_programs})
# Zeroing one lease on the emulated CXL device takes half a second.
weft_lab_test(Conformance.cxl SLOW OPTIONS --cxl COMMAND conformance_test cxl --gtest_filter=Persist.*:Costs.*
  RUNS ${devices_programs})
