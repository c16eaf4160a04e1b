# An application's project that has no C++ compiler.
cmake_minimum_required(VERSION 3.25)
project(c_consumer C)

find_package(weft REQUIRED)
add_executable(column column.c)
target_link_libraries(column PRIVATE weft::weft)
