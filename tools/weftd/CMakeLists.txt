# A command line gains nothing from optimisation, and CLI11 is slow to optimise. It is linked last, because the
# linker keeps the first copy of each template, and the service would run on this file's std::string.
weft_layer(daemon_main main.cpp)
target_link_libraries(weft_daemon_main PRIVATE CLI11::CLI11 weft_base)
target_compile_definitions(weft_daemon_main PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_compile_options(weft_daemon_main PRIVATE -O0)

add_executable(weftd addresses.cpp roles.cpp)
target_link_libraries(weftd PRIVATE weft_control_daemon weft_nvme_target weft_daemon_main)
