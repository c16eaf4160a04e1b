# One target for each layer, and the check that includes only point downward.

add_library(weft_headers INTERFACE)
target_include_directories(weft_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(weft_headers INTERFACE cxx_std_20)

add_custom_target(weft_layer_check ALL
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_LIST_DIR}/check_layers.cmake
  COMMENT "Checking the layers")

# weft_layer(NAME SOURCE...) makes the static library weft_NAME.
function(weft_layer name)
  add_library(weft_${name} STATIC ${ARGN})
  target_include_directories(weft_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft_${name} PUBLIC weft_headers)
  add_dependencies(weft_${name} weft_layer_check)
endfunction()
