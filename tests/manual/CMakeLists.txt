# README.md and docs/ are read as the tests run, so a new page or block needs no line here.
find_program(WEFT_PYTHON python3 HINTS /usr/bin REQUIRED)

set(environment CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} SANITIZE=${WEFT_SANITIZE}
                PROGRAMS=$<TARGET_FILE_DIR:weft_command> LIBRARIES=$<TARGET_FILE_DIR:weft>)
foreach(suite Links Blocks Programs)
  add_test(NAME Manual.${suite} COMMAND ${WEFT_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.py ${suite})
  set_tests_properties(Manual.${suite} PROPERTIES LABELS manual TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()
