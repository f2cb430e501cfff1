include(CMakePackageConfigHelpers)

set(library_dir ${CMAKE_INSTALL_LIBDIR})
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cuelbo)
install(TARGETS cuelbo EXPORT cuelbo)
if(CUELBO_CUDA)
  install(TARGETS cuelbo_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/cuelbo TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
# A compiled Fortran module suits only one compiler, so users compile the source.
set(fortran_dir ${CMAKE_INSTALL_DATADIR}/cuelbo)
include(cmake/fortran.cmake)
write_fortran_module(${PROJECT_BINARY_DIR}/fortran/cuelbo.f90)
install(FILES ${PROJECT_BINARY_DIR}/fortran/cuelbo.f90 DESTINATION ${fortran_dir})

install(EXPORT cuelbo NAMESPACE cuelbo:: FILE cuelboTargets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/cuelboConfig.cmake.in cuelboConfig.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS fortran_dir library_dir)
write_basic_package_version_file(cuelboConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cuelboConfig.cmake
              ${PROJECT_BINARY_DIR}/cuelboConfigVersion.cmake DESTINATION ${package_dir})

# Paths start from the .pc file's own folder, so that an installation can be moved.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_prefix ${pc_prefix})
foreach(folder LIBDIR INCLUDEDIR DATADIR)
  file(RELATIVE_PATH pc_${folder} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
configure_file(cmake/cuelbo.pc.in cuelbo.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cuelbo.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
