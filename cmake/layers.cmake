# One target for each layer, and the check that includes only point downward.

add_library(weft_headers INTERFACE)
target_include_directories(weft_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weft_headers INTERFACE cxx_std_20)
set_target_properties(weft_headers PROPERTIES EXPORT_NAME headers)

add_custom_target(weft_layer_check ALL
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_LIST_DIR}/check_layers.cmake
  COMMENT "Checking the layers")

# weft_layer(NAME SOURCE...) makes the static library weft_NAME, which is built for what links it.
function(weft_layer name)
  add_library(weft_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(weft_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft_${name} PUBLIC weft_headers)
  add_dependencies(weft_${name} weft_layer_check)
endfunction()
