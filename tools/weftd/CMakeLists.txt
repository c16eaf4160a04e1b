add_executable(weftd addresses.cpp main.cpp roles.cpp)
target_link_libraries(weftd PRIVATE weft_control_daemon weft_nvme_target CLI11::CLI11)
target_compile_definitions(weftd PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# A command line gains nothing from optimisation, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
