# Each is one file that needs nothing but libweft. They land in examples/ of the build tree.
foreach(source hello.cpp tour.cpp column.c halo.cpp hash_table.cpp demo.cpp)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE weft::weft Threads::Threads)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
