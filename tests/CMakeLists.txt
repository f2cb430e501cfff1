find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

set(data_dir CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
set(discovery NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

function(set_up_tests target)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_link_libraries(${target} PRIVATE cuelbo_internals GTest::gmock GTest::gtest_main)
  target_compile_definitions(${target} PRIVATE ${data_dir})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  # The search path is for the CUDA module.
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                             BUILD_RPATH "$ORIGIN/../lib")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS reference/*.cpp support/*.cpp)
add_library(cuelbo_test_support OBJECT ${sources})
set_up_tests(cuelbo_test_support)
unite_by_folder(cuelbo_test_support ${sources})

# Linked with the library's objects, so that tests can reach its insides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(cards|fuzz/driver|pinned|reference|support)/|/(mpi|openmp)_[^/]*$")
if(NOT CUELBO_CUDA)
  list(FILTER sources EXCLUDE REGEX "/cuda_[^/]*$")
endif()
add_executable(cuelbo_tests ${sources} ${CUELBO_OBJECTS})
set_up_tests(cuelbo_tests)
target_link_libraries(cuelbo_tests PRIVATE cuelbo_test_support)
unite_by_folder(cuelbo_tests ${sources})
add_dependencies(cuelbo_tests cuelbo_cli)
target_compile_definitions(cuelbo_tests PRIVATE CUELBO_PROGRAM="$<TARGET_FILE:cuelbo_cli>")

if(CUELBO_CUDA)
  add_library(cuelbo_ampere OBJECT kernels/cuda_ampere.cu)
  target_include_directories(cuelbo_ampere PRIVATE . ../kernels)
  set_target_properties(cuelbo_ampere PROPERTIES CUDA_ARCHITECTURES 80-virtual)
  target_link_libraries(cuelbo_tests PRIVATE cuelbo_ampere CUDA::cudart)
  target_compile_definitions(cuelbo_tests PRIVATE CUELBO_CUDA_MODULE="$<TARGET_FILE_NAME:cuelbo_cuda>")
  add_subdirectory(cards)
endif()
if(TARGET cuelbo::mpi)
  add_library(cuelbo_mpi_without_threads MODULE cli/mpi_without_threads.cpp)
  target_link_libraries(cuelbo_mpi_without_threads PRIVATE MPI::MPI_CXX)
  add_dependencies(cuelbo_tests cuelbo_mpi_without_threads)
  target_compile_definitions(cuelbo_tests PRIVATE CUELBO_MPIRUN="${MPIEXEC_EXECUTABLE}"
                             CUELBO_MPI_WITHOUT_THREADS="$<TARGET_FILE:cuelbo_mpi_without_threads>")
endif()

gtest_discover_tests(cuelbo_tests TEST_FILTER "-*cuda*" ${discovery})
gtest_discover_tests(cuelbo_tests TEST_FILTER "*cuda*" ${discovery} PROPERTIES LABELS cuda)

# The library finds its host's OpenMP as it is loaded, so this test is a program of its own.
find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  add_executable(cuelbo_openmp_host estimate/openmp_host.cpp)
  set_up_tests(cuelbo_openmp_host)
  target_link_libraries(cuelbo_openmp_host PRIVATE cuelbo OpenMP::OpenMP_CXX)
  gtest_discover_tests(cuelbo_openmp_host ${discovery} PROPERTIES ENVIRONMENT OMP_PROC_BIND=true)
endif()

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
