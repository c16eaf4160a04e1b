# Programs that know nothing of weft. A sanitizer would bring a malloc of its own.
add_executable(unaware_program programs/calls.cpp programs/main.cpp programs/processes.cpp)
add_library(unaware_early SHARED programs/early.c)
add_executable(unaware_static programs/static.c)
add_executable(unaware_far programs/far.cpp)
foreach(target unaware_program unaware_early unaware_static unaware_far)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -fno-sanitize=all -fno-builtin)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()
set_target_properties(unaware_early PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_libraries(unaware_program PRIVATE unaware_early Threads::Threads)
target_link_options(unaware_static PRIVATE -static)

weft_test(adapters LABEL system SOURCES far_test.cpp malloc_test.cpp pool_test.cpp
                                LIBRARIES weft_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(adapters_test PRIVATE COMPILER="${CMAKE_CXX_COMPILER}")
weft_test_runs(adapters_test weft_command weftd weft-malloc unaware_program unaware_static unaware_far)

add_subdirectory(libfabric)
add_subdirectory(shmem)
