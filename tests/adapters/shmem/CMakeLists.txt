add_executable(shmem_suite
  suite/active_sets.c suite/atomics.c suite/collectives.c suite/main.c suite/memory.c suite/setup.c suite/teams.c
  suite/threads.c suite/transfers.c suite/waits.c sanitizer.c)
target_link_libraries(shmem_suite PRIVATE weft-shmem Threads::Threads)

# One is position-independent, and one is not.
foreach(target shmem_scenes shmem_scenes_fixed)
  add_executable(${target} sanitizer.c scenes.c)
  target_link_libraries(${target} PRIVATE weft-shmem Threads::Threads)
endforeach()
target_link_options(shmem_scenes PRIVATE -pie)
target_link_options(shmem_scenes_fixed PRIVATE -no-pie)

weft_test(shmem LABEL system SOURCES job_test.cpp pes.cpp suite_test.cpp LIBRARIES weft_test_support)
weft_test_runs(shmem_test shmem_suite shmem_scenes shmem_scenes_fixed weft_command weftd)

weft_test(shmem_mpirun LABEL system SOURCES launchers_test.cpp LIBRARIES weft_test_support)
weft_test(shmem_launchers LABEL slow SOURCES launchers_test.cpp LIBRARIES weft_test_support)
target_compile_definitions(shmem_launchers_test PRIVATE SLOW)
foreach(target shmem_mpirun_test shmem_launchers_test)
  weft_test_runs(${target} shmem_suite shmem_scenes example_shmem_gups example_shmem_halo)
  if(WEFT_SANITIZE)
    target_compile_definitions(${target} PRIVATE SANITIZED)
  endif()
endforeach()
