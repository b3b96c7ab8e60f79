# What is installed beside the two programs, and the Debian package of it all.

set(share ${CMAKE_INSTALL_DATADIR})
set(documents ${share}/doc/quantloupe)
install(FILES quantloupe.desktop DESTINATION ${share}/applications)
install(FILES quantloupe.xml DESTINATION ${share}/mime/packages)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/resources/example DESTINATION ${share}/quantloupe)
install(FILES copyright ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${documents})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${documents})

set(manual ${CMAKE_CURRENT_BINARY_DIR}/quantloupe.1.gz)
install(CODE "execute_process(
  COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/manual.sh\" \"$<TARGET_FILE:quantloupe-cli>\"
  COMMAND gzip -9n OUTPUT_FILE \"${manual}\" COMMAND_ERROR_IS_FATAL ANY)")
foreach(program quantloupe quantloupe-cli)
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME ${program}.1.gz)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME quantloupe)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "inspect and quantize LiteRT (.tflite) models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Shows a model as a graph, lets its user decide op by op how it is quantized,
says why each requantize or copy is there, and checks the result against its
target. quantloupe-cli does the same in a build, without a display.")
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Quantloupe project" CACHE STRING
    "Who answers for the Debian package, as NAME <ADDRESS>")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps sees what is linked. Qt loads these when it runs: for X11, and for TIFF and WebP.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, qt6-image-formats-plugins")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "hicolor-icon-theme, qt6-wayland, shared-mime-info")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
