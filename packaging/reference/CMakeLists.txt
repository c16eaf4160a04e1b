# Manual pages and shell completion, made from the built commands' own --help, so that they cannot differ from it.

if(CMAKE_CROSSCOMPILING)
  message(STATUS "The commands cannot run here, so manual pages and completion are left out")
  return()
endif()
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(made ${CMAKE_CURRENT_BINARY_DIR}/made)
add_custom_command(OUTPUT made.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${made}
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${PROJECT_VERSION} ${made} ${commands}
  COMMAND ${CMAKE_COMMAND} -E touch made.stamp
  DEPENDS generate.py help_text.py manual_page.py bash_completion.py zsh_completion.py ${commands}
  COMMENT "Making the manual pages and completion" VERBATIM)
add_custom_target(weft_reference ALL DEPENDS made.stamp)
add_dependencies(weft_installed weft_reference)

install(DIRECTORY ${made}/man1 TYPE MAN)
install(DIRECTORY ${made}/bash/ DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions OPTIONAL)
install(DIRECTORY ${made}/zsh/ DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions OPTIONAL)
