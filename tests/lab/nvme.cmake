weft_lab_program(linux_target SOURCES linux_target_test.cpp ../system/clients.cpp LIBRARIES weft::weft weft_test_support)
set(nvme_programs linux_target_test conformance_test weftd weft_command)

weft_lab_test(Nvme OPTIONS --nvmeof --rdma
  COMMAND sh -ec "linux_target_test --gtest_filter='*.Bytes*' && linux-host briefly" RUNS ${nvme_programs})
weft_lab_test(LinuxTarget SLOW OPTIONS --nvmeof --rdma COMMAND linux_target_test RUNS ${nvme_programs})
weft_lab_test(LinuxHost SLOW OPTIONS --nvmeof COMMAND linux-host RUNS ${nvme_programs})
weft_lab_test(JobMount SLOW OPTIONS --nvmeof COMMAND job-mount RUNS ${nvme_programs})

weft_lab_test(NvmeConformance SLOW OPTIONS --nvmeof --rdma --env "RC_PARAMS=seed=1 max_success=30"
  COMMAND sh -ec "for way in nvmet_tcp nvmet_tcp_guarded nvmet_rdma
                  do conformance_test $way --gtest_brief=1
                  done"
  RUNS ${nvme_programs})
