# The target `weft` is the library.
set(service_commands accounts.cpp agents.cpp apply.cpp drain.cpp events.cpp redfish.cpp service_commands.cpp tenants.cpp top.cpp
                     tree.cpp)
set(job_command job.cpp job_lease.cpp kernel_host.cpp mount.cpp staging.cpp)
add_executable(weft_command account.cpp child.cpp context.cpp explain.cpp far_account.cpp files.cpp lease_broker.cpp
                            leases.cpp main.cpp mpi.cpp preload.cpp report.cpp run.cpp scratch.cpp transfer.cpp up.cpp
                            ${job_command} ${service_commands})
add_dependencies(weft_command weft-malloc weft-fi)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_command PRIVATE weft_runtime weft_control weft_transports weft_base CLI11::CLI11
                                           nlohmann_json::nlohmann_json)
# Parsing arguments and printing tables gain nothing from optimisation, which triples their build time.
set_source_files_properties(main.cpp report.cpp ${job_command} ${service_commands} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
