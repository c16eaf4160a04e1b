# Each is one file that needs nothing but one of weft's libraries. They land in examples/ of the build tree.
function(weft_examples library)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE ${library} Threads::Threads)
    set_target_properties(example_${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  endforeach()
endfunction()

weft_examples(weft::weft hello.cpp tour.cpp column.c halo.cpp hash_table.cpp demo.cpp)
weft_examples(weft-shmem shmem_gups.c shmem_halo.c)
