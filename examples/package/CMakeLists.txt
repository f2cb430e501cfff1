# Checks of the installed copy itself. These are not examples to follow.
get_target_property(include_dir cuelbo::cuelbo INTERFACE_INCLUDE_DIRECTORIES)
add_test(NAME package_symbols
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-library $<TARGET_FILE:cuelbo::cuelbo>
                 ${include_dir}/cuelbo/cuelbo.h ${cuelbo_VERSION_MAJOR}.${cuelbo_VERSION_MINOR})

add_executable(package_exceptions exceptions.cpp)
target_link_libraries(package_exceptions PRIVATE cuelbo::cuelbo)
add_test(NAME package_exceptions COMMAND package_exceptions)

foreach(language c cpp)
  add_executable(pinned_${language} ../../tests/pinned/interface.${language})
  target_link_libraries(pinned_${language} PRIVATE cuelbo::cuelbo m)
  add_test(NAME pinned_${language} COMMAND pinned_${language} ${PROJECT_SOURCE_DIR}/../data/pima.csv)
endforeach()
target_compile_options(pinned_c PRIVATE -Werror=incompatible-pointer-types)

if(TARGET cuelbo::fortran)
  set(fortran_compiler ${CMAKE_Fortran_COMPILER})
  add_library(package_expectations OBJECT expectations.f90)
  target_link_libraries(package_expectations PUBLIC cuelbo::fortran)
  foreach(test fortran_module fortran_traced fortran_data_sets)
    add_executable(package_${test} ${test}.f90)
    target_link_libraries(package_${test} PRIVATE package_expectations)
    add_test(NAME package_${test} COMMAND package_${test})
  endforeach()
endif()

find_program(PKG_CONFIG pkg-config)
add_test(NAME package_pkg_config
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-pkg-config ${cuelbo_VERSION} ${CMAKE_C_COMPILER}
                 ${fortran_compiler})
set_tests_properties(package_pkg_config PROPERTIES DISABLED $<NOT:$<BOOL:${PKG_CONFIG}>>
                     ENVIRONMENT PKG_CONFIG_PATH=$<TARGET_FILE_DIR:cuelbo::cuelbo>/pkgconfig)
