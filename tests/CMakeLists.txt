find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

# Linked with the library's objects, so that tests can reach its insides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(driver|pinned)/")
if(NOT CUELBO_CUDA)
  list(FILTER sources EXCLUDE REGEX "/cuda_[^/]*$")
endif()
add_executable(cuelbo_tests ${sources} ${CUELBO_OBJECTS})
unite_by_folder(cuelbo_tests ${sources})
add_dependencies(cuelbo_tests cuelbo_cli)
target_include_directories(cuelbo_tests PRIVATE .)
if(CUELBO_CUDA)
  target_link_libraries(cuelbo_tests PRIVATE CUDA::cudart)
endif()
target_link_libraries(cuelbo_tests PRIVATE cuelbo_internals GTest::gmock GTest::gtest_main)
set(data_dir CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
target_compile_definitions(cuelbo_tests PRIVATE ${data_dir}
                                                CUELBO_PROGRAM="$<TARGET_FILE:cuelbo_cli>")
if(TARGET cuelbo::mpi)
  target_compile_definitions(cuelbo_tests PRIVATE CUELBO_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()
target_compile_options(cuelbo_tests PRIVATE $<$<CONFIG:Release>:-O1>)
# The search path is for the CUDA module.
set_target_properties(cuelbo_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                              BUILD_RPATH "$ORIGIN/../lib")

# Spinning OpenMP threads would starve tests that run beside them.
set(options NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
            PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
gtest_discover_tests(cuelbo_tests TEST_FILTER "-*cuda*" ${options})
gtest_discover_tests(cuelbo_tests TEST_FILTER "*cuda*" ${options} LABELS cuda)

# Always compiled, so that it cannot rot, but linked only for scripts/fuzz.
add_library(cuelbo_fuzz_driver OBJECT fuzz/driver/main.cpp)
target_link_libraries(cuelbo_fuzz_driver PRIVATE cuelbo_internals)
target_include_directories(cuelbo_fuzz_driver PRIVATE .)
target_compile_definitions(cuelbo_fuzz_driver PRIVATE ${data_dir})
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(cuelbo_fuzz fuzz/targets.cpp ${CUELBO_OBJECTS})
  target_link_libraries(cuelbo_fuzz PRIVATE cuelbo_fuzz_driver cuelbo_internals -fsanitize=fuzzer)
  target_include_directories(cuelbo_fuzz PRIVATE .)
  target_compile_definitions(cuelbo_fuzz PRIVATE ${data_dir})
  set_target_properties(cuelbo_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
