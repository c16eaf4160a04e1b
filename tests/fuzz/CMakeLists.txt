# weft_fuzz(NAME RUNS count SOURCES file... LIBRARIES target...) makes the program NAME_fuzz from NAME.cpp.
# Under the preset `fuzz` libFuzzer drives it. Elsewhere it is a test, which runs the seeds, the inputs in
# kept/NAME, and `count` mutations of them that are the same each time.
if(WEFT_SANITIZE MATCHES fuzzer)
  set(driver support/libfuzzer.cpp)
  # With coverage and sanitizers, optimising all that JSON takes longer than a run of the fuzzer.
  target_compile_options(weft_control PRIVATE -O0)
  target_compile_options(weft_control_daemon PRIVATE -O0)
else()
  set(driver support/seeded.cpp)
endif()
add_library(weft_fuzz_support OBJECT ${driver} support/randomness.cpp support/target.cpp)
target_link_libraries(weft_fuzz_support PUBLIC weft_base PkgConfig::sodium)
add_custom_target(fuzzers)

function(weft_fuzz name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS" "SOURCES;LIBRARIES")
  add_executable(${name}_fuzz ${name}.cpp ${arg_SOURCES})
  target_link_libraries(${name}_fuzz PRIVATE weft_fuzz_support ${arg_LIBRARIES})
  add_dependencies(fuzzers ${name}_fuzz)
  if(WEFT_SANITIZE MATCHES fuzzer)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME Fuzz.${name} COMMAND ${name}_fuzz ${arg_RUNS} ${CMAKE_CURRENT_SOURCE_DIR}/kept/${name})
    set_tests_properties(Fuzz.${name} PROPERTIES LABELS unit TIMEOUT 600)
  endif()
endfunction()

add_library(weft_fuzz_nvme STATIC support/nvme_host.cpp support/nvme_target.cpp)
target_link_libraries(weft_fuzz_nvme PUBLIC weft_nvme_target)
target_link_options(weft_fuzz_nvme INTERFACE LINKER:--wrap=ppoll)

weft_fuzz(config RUNS 5000)
weft_fuzz(descriptor RUNS 5000)
weft_fuzz(messages RUNS 10000 LIBRARIES weft_transports)
weft_fuzz(nvme_host RUNS 1000 LIBRARIES weft_fuzz_nvme)
weft_fuzz(nvme_target RUNS 1000 LIBRARIES weft_fuzz_nvme)
weft_fuzz(phrases RUNS 20000 SOURCES ${PROJECT_SOURCE_DIR}/bench/schedule/trace.cpp
          LIBRARIES weft_allocator weft_control weft_transports)
weft_fuzz(program RUNS 10000 LIBRARIES weft_transports)
weft_fuzz(redfish RUNS 1000 SOURCES support/offline_loop.cpp support/site.cpp LIBRARIES weft_control_rig)
target_link_options(redfish_fuzz PRIVATE LINKER:--wrap=crypto_pwhash_str_alg)
