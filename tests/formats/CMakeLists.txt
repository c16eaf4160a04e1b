# What has been stored, and what programs are built against, must go on working. See docs/compatibility.md.
add_library(formats STATIC format.cpp pools.cpp regions.cpp service.cpp service_contents.cpp)
target_link_libraries(formats PUBLIC weft::weft weft_control_rig)
weft_test_runs(formats weftd weft_command)

weft_test(formats LABEL system SOURCES formats_test.cpp LIBRARIES formats)
weft_test(postgres_format LABEL slow SOURCES formats_test.cpp LIBRARIES formats)
target_compile_definitions(postgres_format_test PRIVATE ON_POSTGRES)

set(compare_interface python3 ${CMAKE_CURRENT_SOURCE_DIR}/interface.py $<TARGET_FILE_DIR:weft> ${CMAKE_C_COMPILER})
add_test(NAME Interface.KeepsEverySymbolTypeAndNumber COMMAND ${compare_interface})
set_tests_properties(Interface.KeepsEverySymbolTypeAndNumber PROPERTIES LABELS unit)

# Adds the fixtures of new versions, and what is new in the interface, to the source tree.
add_custom_target(fixtures VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env WRITE_FIXTURES=1 $<TARGET_FILE:formats_test> --gtest_filter=*.TodayHasAFixture/*
  COMMAND ${CMAKE_COMMAND} -E env WRITE_FIXTURES=1 $<TARGET_FILE:postgres_format_test> --gtest_filter=*.TodayHasAFixture/*
  COMMAND ${compare_interface} --record)
add_dependencies(fixtures formats_test postgres_format_test weft-malloc weft-fi weft-shmem)
