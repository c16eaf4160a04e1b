# What find_package and pkg-config read. The libraries show no third-party type, so they require no other package.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package_dir})
# A release keeps the interface of the earlier ones, as the libraries' one SOVERSION says.
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES weft-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/weft-config-version.cmake DESTINATION ${package_dir})

function(weft_pkgconfig name description subfolder)
  weft_way(to_headers ${weft_pkgconfig_dir} ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${weft_pkgconfig_dir})
endfunction()
weft_pkgconfig(weft "${PROJECT_DESCRIPTION}" "")
weft_pkgconfig(weft-shmem "OpenSHMEM on weft" /weft/shmem)
