weft_test(runtime LABEL system
  SOURCES build_test.cpp reconnect_test.cpp
  LIBRARIES weft::weft weft_base weft_test_support)
target_compile_definitions(runtime_test PRIVATE
  CMAKE_PROGRAM="${CMAKE_COMMAND}" NM_PROGRAM="${CMAKE_NM}" LIBWEFT="$<TARGET_FILE:weft>"
  LAYER_CHECK="${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake")
weft_test_runs(runtime_test weftd)

weft_test(paging LABEL unit SOURCES streams_test.cpp ../../runtime/paging/streams.cpp)
