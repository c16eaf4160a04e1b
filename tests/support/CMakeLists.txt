# What tests of real processes share. It does not link libweft.
add_library(weft_test_support STATIC environment.cpp fabric.cpp files.cpp hosts.cpp postgres.cpp process.cpp
                                     slurm.cpp)
target_include_directories(weft_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_test_support PUBLIC GTest::gtest Threads::Threads)
target_compile_definitions(weft_test_support PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
# Keeps the constructor in environment.cpp, whatever else a test uses.
target_link_options(weft_test_support INTERFACE LINKER:--undefined=weft_test_isolate)

# weft_test_runs(TARGET PROGRAM...) builds the programs that a test starts along with it.
function(weft_test_runs target)
  foreach(program IN LISTS ARGN)
    if(TARGET ${program})
      add_dependencies(${target} ${program})
    endif()
  endforeach()
endfunction()

weft_test(support LABEL unit SOURCES support_test.cpp LIBRARIES weft_test_support)
