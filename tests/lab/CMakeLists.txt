# Tests that boot a guest with the kernel's own RDMA, DAX and CXL drivers. See docs/lab.md.

# The guest runs this machine's programs on an emulated x86-64, too slowly for any but an optimised build.
if(WEFT_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

set(WEFT_RUN_IN_GUEST ${CMAKE_CURRENT_SOURCE_DIR}/run-in-guest)
add_custom_target(lab)

# weft_lab_program(NAME SOURCES file... LIBRARIES target...) makes the GoogleTest program NAME_test,
# which CTest never runs on the host.
function(weft_lab_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
endfunction()

# weft_lab_test(NAME [SLOW] [ON_HOST] OPTIONS option... COMMAND word... RUNS target...) makes the test
# Lab.NAME, which boots one guest with run-in-guest's OPTIONS and runs COMMAND there, from the root of the
# source tree and with the built programs in PATH. ON_HOST is for a COMMAND that boots several guests
# itself: it finds run-in-guest in PATH too. `./dev lab` builds the targets in RUNS.
function(weft_lab_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;ON_HOST" "" "OPTIONS;COMMAND;RUNS")
  set(guest ${WEFT_RUN_IN_GUEST} --timeout 900)
  if(arg_ON_HOST)
    add_test(NAME Lab.${name} COMMAND env ${arg_COMMAND})
  else()
    add_test(NAME Lab.${name} COMMAND ${guest} ${arg_OPTIONS} -- ${arg_COMMAND})
  endif()

  set(labels lab)
  if(arg_SLOW)
    list(APPEND labels slow)
  endif()
  set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_BINARY_DIR}/bin)
  list(TRANSFORM path PREPEND PATH=path_list_prepend:)
  # A guest has all that its test asks for, so a skip is a fault, and so is a filter that matches nothing.
  set_tests_properties(Lab.${name} PROPERTIES
    LABELS "${labels}" TIMEOUT 3600 PROCESSORS 2 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    ENVIRONMENT_MODIFICATION "${path}"
    FAIL_REGULAR_EXPRESSION "\\[  SKIPPED \\];\\[  PASSED  \\] 0 tests")
  if(arg_RUNS)
    add_dependencies(lab ${arg_RUNS})
  endif()
endfunction()

weft_lab_test(GuestPanics SLOW ON_HOST COMMAND guest-panics)

weft_lab_program(tiers SOURCES node_leases_test.cpp tiers_test.cpp LIBRARIES weft weft_test_support)
weft_lab_test(Tiers OPTIONS --far-node COMMAND tiers_test
              RUNS tiers_test weft_command weftd weft-malloc unaware_program)

weft_lab_test(PersistentHeapOnDax SLOW OPTIONS --dax --env KILLS=12
              COMMAND on-fsdax persistent_heap_test --gtest_filter=*ThatThrow*:*Restart*:*Killed
              RUNS persistent_heap_test weftd)

include(verbs.cmake OPTIONAL)
include(devices.cmake OPTIONAL)
include(nvme.cmake)
