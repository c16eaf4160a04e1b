# The promises that take real processes to check, through the public interface alone.
add_executable(c_interface c_interface.c)
add_executable(show_mappings show_mappings.cpp)
target_link_libraries(c_interface PRIVATE weft::weft)
target_link_libraries(show_mappings PRIVATE weft::weft)

weft_test(system LABEL system
  SOURCES allocations.cpp clients.cpp capacity_test.cpp data_path_test.cpp fork_test.cpp host_test.cpp
          names_test.cpp ordering_test.cpp paged_test.cpp pressure_test.cpp server_loss_test.cpp tenants_test.cpp tickets_test.cpp
  LIBRARIES weft::weft weft_test_support)
weft_test_runs(system_test weftd c_interface show_mappings)
add_subdirectory(blocks)
add_subdirectory(cluster)
add_subdirectory(control)
add_subdirectory(copies)
add_subdirectory(stores)
