# The product as its users get it. The scripts type what a user would: each function test_NAME is a test.
if(WEFT_SANITIZE OR NOT WEFT_INSTALL OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# weft_script_tests(SUITE SCRIPT PROPERTY VALUE...)
function(weft_script_tests suite script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(STRINGS ${script} names REGEX "^test_[A-Za-z0-9]+\\(\\)")
  list(TRANSFORM names REPLACE "^test_([A-Za-z0-9]+).*" "\\1")
  foreach(name IN LISTS names)
    add_test(NAME ${suite}.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${name})
    set_tests_properties(${suite}.${name} PROPERTIES LABELS package SKIP_RETURN_CODE 77 TIMEOUT 600
      ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}" ${ARGN})
  endforeach()
endfunction()

weft_script_tests(Package deb_test.sh FIXTURES_REQUIRED deb)
set_tests_properties(Package.CPackBuildsIt PROPERTIES FIXTURES_SETUP deb FIXTURES_REQUIRED "")
weft_script_tests(Package use_test.sh FIXTURES_REQUIRED deb)
weft_script_tests(Reference reference_test.sh)
weft_script_tests(OtherBuild builds_test.sh LABELS slow TIMEOUT 7200)
set_tests_properties(Package.LintianFindsNoFault Package.TheWholeComparisonRunsWithoutRoot PROPERTIES LABELS slow)

if(TARGET weft-slurm)
  weft_test(installed_slurm LABEL slow SOURCES slurm_test.cpp LIBRARIES weft_test_support)
  target_compile_definitions(installed_slurm_test PRIVATE CMAKE="${CMAKE_COMMAND}" PLUGIN_DIR="${weft_plugin_dir}")
  weft_test_runs(installed_slurm_test weft_reference weft weft-shmem weft-slurm)
endif()
