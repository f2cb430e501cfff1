# Benchmarks use the public API alone, so they measure what a user gets.
find_package(benchmark REQUIRED)

function(add_benchmark name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE cuelbo cuelbo_warnings)
  target_compile_definitions(${name} PRIVATE CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
  # The time that matters is spent in the library.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS throughput/*.cpp)
add_benchmark(cuelbo_bench ${sources} problems.cpp)
target_link_libraries(cuelbo_bench PRIVATE benchmark::benchmark)

add_benchmark(cuelbo_peak_memory memory/peak_memory.cpp)

add_benchmark(cuelbo_sweep_scaling memory/sweep_scaling.cpp)

if(TARGET cuelbo::mpi)
  # It puts the MPI example in the compilation database, for the linter.
  add_library(cuelbo_mpi_example OBJECT EXCLUDE_FROM_ALL ../examples/sweep_mpi.cpp)
  target_link_libraries(cuelbo_mpi_example PRIVATE cuelbo::mpi)
endif()

add_benchmark(cuelbo_time_glm peers/time_glm.cpp)
target_link_libraries(cuelbo_time_glm PRIVATE nlohmann_json::nlohmann_json)

add_benchmark(cuelbo_variance_suite variance/suite.cpp problems.cpp)
target_link_libraries(cuelbo_variance_suite PRIVATE nlohmann_json::nlohmann_json)
