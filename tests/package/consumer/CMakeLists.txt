# An application's project. The tests copy it out of the checkout, and put weft's examples beside it.
cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE weft::weft)

add_executable(gups EXCLUDE_FROM_ALL shmem_gups.c)
target_link_libraries(gups PRIVATE weft::shmem)
