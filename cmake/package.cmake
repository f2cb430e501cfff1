# The Debian package and the API reference.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cuelbo developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A library, its headers and a program for the ELBO, importance-weighted bounds\nand the log evidence, each with its standard error.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_VERBATIM_VARIABLES ON)
if(PROJECT_IS_TOP_LEVEL)
  include(CPack)
endif()

add_custom_target(api_reference
                  ${CMAKE_COMMAND} -E env CUELBO_VERSION=${PROJECT_VERSION}
                  CUELBO_API_DIR=${PROJECT_BINARY_DIR}/api doxygen docs/Doxyfile
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
