weft_test(base LABEL unit
  SOURCES config_test.cpp descriptor_test.cpp environment_test.cpp host_test.cpp label_test.cpp log_test.cpp
          places_test.cpp secret_test.cpp topology_test.cpp units_test.cpp
  LIBRARIES weft_base weft_test_support PkgConfig::hwloc)
