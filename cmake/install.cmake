include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cuelbo)
install(TARGETS cuelbo EXPORT cuelbo)
install(DIRECTORY include/cuelbo TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
# Every dependency is private to the shared library, so the exported target is the whole package.
install(EXPORT cuelbo NAMESPACE cuelbo:: FILE cuelboConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(cuelboConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cuelboConfigVersion.cmake DESTINATION ${package_dir})
