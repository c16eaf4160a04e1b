# One Debian package of all that is installed: `cpack` in the build tree.

set(CPACK_PACKAGE_CONTACT "The weft project" CACHE STRING "The Debian package's Maintainer")
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runtime for composable memory")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
weft leases memory from NUMA nodes, CXL and DAX devices and other hosts, and
block storage from NVMe-oF targets, through a Redfish control plane.

This package has the libraries and their headers, the commands, the daemon,
the libfabric provider, OpenSHMEM and the Slurm plugin.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# dpkg-shlibdeps does not see what is loaded on first need. Every use of a service needs libcurl. Without one of
# the recommended packages a feature is refused, with the package's name.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-providers, libisal2, libpmem2, libpmemobj1, libpmix2, librdmacm1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "bash-completion, dmsetup, e2fsprogs, g++, libfabric-dev, libucx0, nvme-cli, openmpi-bin, pkgconf, postgresql")

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/policy.cmake)
include(CPack)
