weft_test(provider LABEL system
  SOURCES groups_test.cpp memory_test.cpp messages_test.cpp node.cpp pool_test.cpp processes_test.cpp
          setup_test.cpp waiting_test.cpp
  LIBRARIES weft_control_rig weft::weft PkgConfig::libfabric)
weft_test_runs(provider_test weft-fi weftd)

weft_test(open_mpi LABEL system SOURCES mpi_test.cpp LIBRARIES weft_test_support)
weft_test(mpich LABEL slow SOURCES mpi_test.cpp LIBRARIES weft_test_support)
target_compile_definitions(mpich_test PRIVATE WITH_MPICH)
foreach(target open_mpi_test mpich_test)
  weft_test_runs(${target} weft_command weft-fi)
  if(WEFT_SANITIZE)
    target_compile_definitions(${target} PRIVATE SANITIZED)
  endif()
endforeach()
