# The library, weft-compile, the public headers, and what CMake and pkg-config need to find them. Every path in
# those files is relative, so an installed tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH weft_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft-compile PROPERTIES
  EXPORT_NAME compile INSTALL_RPATH "$ORIGIN/${weft_bin_to_lib}")
install(TARGETS weft weft-compile EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(module IN LISTS weft_public_modules)
  install(DIRECTORY ${module}/include/weft TYPE INCLUDE)
endforeach()
install(FILES LICENSE TYPE DOC RENAME copyright)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${package_dir})
if(TARGET weft_mpi)
  # As a component, so that a package of the rest does not depend on MPI.
  install(TARGETS weft_mpi EXPORT weftMpi COMPONENT mpi INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY mpi/include/weft TYPE INCLUDE COMPONENT mpi)
  install(EXPORT weftMpi NAMESPACE weft:: FILE weftMpiTargets.cmake DESTINATION ${package_dir} COMPONENT mpi)
endif()
install(FILES cmake/weftConfig.cmake cmake/weftExport.cmake DESTINATION ${package_dir})
# A program written against one release builds against every later one.
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE weft_pkgconfig_to_prefix)
cmake_path(APPEND weft_pkgconfig_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
cmake_path(APPEND weft_pkgconfig_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
