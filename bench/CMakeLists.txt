find_package(benchmark REQUIRED)
pkg_check_modules(ucx REQUIRED ucx)

# A loop of a few instructions runs at half the speed if it straddles a fetch boundary, and where it
# falls must not decide a ratio.
add_compile_options(-falign-loops=64)

weft_layer(bench_harness
  harness/child.cpp harness/cores.cpp harness/count_allocations.cpp harness/count_system_calls.cpp
  harness/patience.cpp harness/private_fabric.cpp harness/race.cpp harness/server.cpp harness/spawn.cpp
  harness/testbed.cpp harness/work.cpp)
target_link_libraries(weft_bench_harness PUBLIC weft_base weft::weft)
if(WEFT_SANITIZE MATCHES "address|thread")
  target_compile_definitions(weft_bench_harness PUBLIC WEFT_SANITIZED)
endif()

set(sweep_text sweep/command.cpp sweep/output/html.cpp sweep/output/machine.cpp sweep/output/plot.cpp
               sweep/output/records.cpp sweep/output/tables.cpp sweep/plan.cpp sweep/sweep.cpp sweep/tests.cpp)
add_executable(weft-bench
  calibrate.cpp cases.cpp compare.cpp fio.cpp json.cpp leases.cpp main.cpp outside.cpp perftest.cpp
  render.cpp table.cpp
  entrants/fabric_client.cpp entrants/fabric_endpoint.cpp entrants/libfabric.cpp entrants/loops.cpp
  entrants/plain_code.cpp entrants/plain_socket.cpp entrants/ucx.cpp entrants/ucx_worker.cpp entrants/weft.cpp
  far/bare_pager.cpp far/cases.cpp far/copies.cpp far/paging.cpp
  heaps/allocators.cpp heaps/cases.cpp heaps/contest.cpp heaps/runners.cpp jobs/cases.cpp
  schedule/cluster.cpp schedule/report.cpp schedule/simulation.cpp schedule/trace.cpp
  sweep/tasks/allocations.cpp sweep/tasks/atomics.cpp sweep/tasks/chases.cpp sweep/tasks/transfers.cpp
  sweep/trial.cpp ${sweep_text})
target_include_directories(weft-bench PRIVATE ${libfabric_INCLUDE_DIRS} ${ucx_INCLUDE_DIRS})
target_link_libraries(weft-bench PRIVATE
  weft_bench_harness weft_control weft_transports CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::hwloc
  ${CMAKE_DL_LIBS})
add_dependencies(weft-bench weftd weft_command weft-bench-worker weft-malloc)
# The limits get the compiler's best. What only parses and prints is not worth its build time.
set_source_files_properties(entrants/loops.cpp far/paging.cpp PROPERTIES COMPILE_OPTIONS "-O3;-funroll-loops")
set_source_files_properties(fio.cpp json.cpp main.cpp outside.cpp perftest.cpp render.cpp heaps/allocators.cpp
  heaps/cases.cpp heaps/contest.cpp jobs/cases.cpp schedule/report.cpp ${sweep_text} PROPERTIES COMPILE_OPTIONS -O0)

add_executable(weft-bench-worker heaps/worker/calls.cpp heaps/worker/main.cpp heaps/worker/system.cpp)
target_include_directories(weft-bench-worker PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(weft-bench-worker PRIVATE -fno-exceptions)
target_link_libraries(weft-bench-worker PRIVATE weft_headers Threads::Threads ${CMAKE_DL_LIBS})

add_executable(weft-microbench micro/mapped.cpp)
target_link_libraries(weft-microbench PRIVATE weft_bench_harness benchmark::benchmark)

# Debian's Open MPI, whichever MPI is the default. Without it the MPI and SHMEM cases are left out.
pkg_check_modules(open_mpi IMPORTED_TARGET ompi-c)
find_library(WEFT_OSHMEM oshmem HINTS ${open_mpi_LIBRARY_DIRS})
if(open_mpi_FOUND AND WEFT_OSHMEM AND NOT WEFT_SANITIZE)
  add_executable(weft-bench-mpi jobs/mpi_worker.c)
  target_link_libraries(weft-bench-mpi PRIVATE PkgConfig::open_mpi)
  add_executable(weft-bench-oshmem jobs/shmem_worker.c)
  target_link_libraries(weft-bench-oshmem PRIVATE ${WEFT_OSHMEM} PkgConfig::open_mpi)
  add_executable(weft-bench-shmem jobs/shmem_worker.c)
  target_link_libraries(weft-bench-shmem PRIVATE weft-shmem)
  add_dependencies(weft-bench weft-bench-mpi weft-bench-oshmem weft-bench-shmem)
endif()
