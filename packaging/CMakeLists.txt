# What `cmake --install` copies. docs/install.md shows the tree.

# Builds just that.
add_custom_target(weft_installed)

# weft_install(FOLDER TARGET... [EXPORT set])
function(weft_install folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXPORT "")
  add_dependencies(weft_installed ${arg_UNPARSED_ARGUMENTS})
  install(TARGETS ${ARGN} DESTINATION ${folder})
  # Dependencies outside the loader's own folders stay where they were found. A search path that CMake must
  # rewrite at installation would end in an empty entry until then, which means the working directory.
  set_target_properties(${arg_UNPARSED_ARGUMENTS} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# Has the programs in FOLDER find weft's libraries, there and in the build tree.
function(weft_find_libraries_from folder)
  weft_way(to_libraries ${folder} ${CMAKE_INSTALL_LIBDIR})
  set_property(TARGET ${ARGN} APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib $ORIGIN/${to_libraries})
endfunction()

weft_install(${CMAKE_INSTALL_LIBDIR} weft weft-shmem weft_headers EXPORT weft)
weft_install(${CMAKE_INSTALL_LIBDIR} weft-malloc)
weft_install(${weft_plugin_dir} weft-fi)
if(TARGET weft-slurm)
  weft_install(${weft_plugin_dir} weft-slurm)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft TYPE INCLUDE)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/weft-oshcc TYPE BIN)
set(commands ${PROJECT_BINARY_DIR}/bin/weft-oshcc)

if(WEFT_BUILD_TOOLS)
  weft_install(${CMAKE_INSTALL_BINDIR} weft_command weftd)
  list(APPEND commands $<TARGET_FILE:weft_command> $<TARGET_FILE:weftd>)
  # systemd looks in lib, whatever the libraries' folder is.
  install(FILES systemd/weftd.service systemd/weftd-agent.service DESTINATION lib/systemd/system)
endif()

if(WEFT_BUILD_BENCH)
  get_target_property(helpers weft-bench MANUALLY_ADDED_DEPENDENCIES)
  list(FILTER helpers INCLUDE REGEX "^weft-bench-")
  weft_install(${CMAKE_INSTALL_BINDIR} weft-bench)
  weft_install(${weft_helper_dir} ${helpers})
  weft_find_libraries_from(${CMAKE_INSTALL_BINDIR} weft-bench)
  weft_find_libraries_from(${weft_helper_dir} ${helpers})
  list(APPEND commands $<TARGET_FILE:weft-bench>)
endif()

# The manual keeps the source tree's shape, so that its links hold.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES weft.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

include(discovery.cmake)
add_subdirectory(reference)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(debian)
endif()
