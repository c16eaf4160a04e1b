# Where things are installed, and the ways between those folders. Nothing installed holds the prefix, so the tree
# can be moved.

include(GNUInstallDirs)

# libfabric opens every *fi.so in a folder that it is given, such as libffi.so, so plugins have one of their own.
set(weft_plugin_dir ${CMAKE_INSTALL_LIBDIR}/weft)
set(weft_helper_dir ${CMAKE_INSTALL_LIBEXECDIR}/weft)
set(weft_pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# weft_way(VARIABLE FROM TO) sets it to the relative path between two installation folders.
function(weft_way variable from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}")
  set(${variable} "${to}" PARENT_SCOPE)
endfunction()

weft_way(weft_bin_to_headers ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_INCLUDEDIR})
weft_way(weft_bin_to_helpers ${CMAKE_INSTALL_BINDIR} ${weft_helper_dir})
weft_way(weft_bin_to_libraries ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
weft_way(weft_bin_to_plugins ${CMAKE_INSTALL_BINDIR} ${weft_plugin_dir})
weft_way(weft_plugins_to_bin ${weft_plugin_dir} ${CMAKE_INSTALL_BINDIR})
