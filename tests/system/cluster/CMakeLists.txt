# Jobs, and what an operator runs beside weft: Slurm, PostgreSQL and OpenSM.
weft_test(jobs LABEL system SOURCES ../clients.cpp backup_test.cpp job_test.cpp stripes_test.cpp
                            LIBRARIES weft::weft weft_test_support)
weft_test_runs(jobs_test weftd weft_command)

weft_test(replicas LABEL slow_sanitized SOURCES infiniband_test.cpp replicas_test.cpp LIBRARIES weft_control_rig)
weft_test_runs(replicas_test weftd weft_command)

add_executable(cluster_client client.cpp)
target_link_libraries(cluster_client PRIVATE weft::weft)
weft_test(cluster LABEL slow SOURCES chaos_test.cpp slurm_test.cpp LIBRARIES weft_test_support)
weft_test_runs(cluster_test weftd weft_command weft-slurm cluster_client)
