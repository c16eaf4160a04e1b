# Adapts CPack's staged tree to Debian's policy.

set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

file(GLOB pages ${share}/man/man*/*)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

file(REMOVE ${share}/doc/weft/LICENSE)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${share}/doc/weft NO_SOURCE_PERMISSIONS)
file(CREATE_LINK ../../common-licenses/Apache-2.0 ${share}/doc/weft/LICENSE SYMBOLIC)

# Debian's zsh does not look in /usr/share/zsh/site-functions.
if(EXISTS ${share}/zsh/site-functions)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()

configure_file(${CMAKE_CURRENT_LIST_DIR}/lintian-overrides ${share}/lintian/overrides/weft COPYONLY)

# Whatever the builder's umask is.
execute_process(COMMAND chmod -R u+w,go=u,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
