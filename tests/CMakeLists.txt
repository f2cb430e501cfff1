find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

# Linked with the library's objects, so that tests can reach its insides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT CUELBO_CUDA)
  list(FILTER sources EXCLUDE REGEX "/cuda_[^/]*$")
endif()
add_executable(cuelbo_tests ${sources} ${CUELBO_OBJECTS})
unite_by_folder(cuelbo_tests ${sources})
add_dependencies(cuelbo_tests cuelbo_cli)
target_include_directories(cuelbo_tests PRIVATE .)
target_link_libraries(cuelbo_tests PRIVATE cuelbo_internals GTest::gmock GTest::gtest_main)
target_compile_definitions(cuelbo_tests PRIVATE CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data"
                                                CUELBO_PROGRAM="$<TARGET_FILE:cuelbo_cli>")
if(TARGET cuelbo::mpi)
  target_compile_definitions(cuelbo_tests PRIVATE CUELBO_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()
target_compile_options(cuelbo_tests PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(cuelbo_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Spinning OpenMP threads would starve tests that run beside them.
set(options NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
            PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
gtest_discover_tests(cuelbo_tests TEST_FILTER "-*cuda*" ${options})
gtest_discover_tests(cuelbo_tests TEST_FILTER "*cuda*" ${options} LABELS cuda)
