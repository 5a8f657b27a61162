# The library, its public headers, and what CMake and pkg-config need to find them. Every path in
# those files is relative, so an installed tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS weft EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(module IN LISTS weft_public_modules)
  install(DIRECTORY ${module}/include/weft TYPE INCLUDE)
endforeach()
install(FILES LICENSE TYPE DOC RENAME copyright)

# A consumer needs no other package, so the exported target is the whole configuration.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(EXPORT weft NAMESPACE weft:: FILE weftConfig.cmake DESTINATION ${package_dir})
# A program written against one release builds against every later one.
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE weft_pkgconfig_to_prefix)
cmake_path(APPEND weft_pkgconfig_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
cmake_path(APPEND weft_pkgconfig_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
