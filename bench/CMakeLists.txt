# Benchmarks use the public API alone, so they measure what a user gets.
find_package(benchmark REQUIRED)

add_library(cuelbo_bench_problems STATIC problems.cpp)
target_include_directories(cuelbo_bench_problems PUBLIC . ../include)
target_link_libraries(cuelbo_bench_problems PRIVATE cuelbo_warnings)

function(add_benchmark name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE cuelbo_bench_problems cuelbo cuelbo_warnings)
  target_compile_definitions(${name} PRIVATE CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
  # The time that matters is spent in the library.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS throughput/*.cpp)
add_benchmark(cuelbo_bench ${sources})
target_link_libraries(cuelbo_bench PRIVATE benchmark::benchmark)

add_benchmark(cuelbo_peak_memory memory/peak_memory.cpp)

add_benchmark(cuelbo_sweep_scaling memory/sweep_scaling.cpp)

add_benchmark(cuelbo_rank_costs memory/rank_costs.cpp)
target_include_directories(cuelbo_rank_costs PRIVATE ../tests)
target_link_libraries(cuelbo_rank_costs PRIVATE Threads::Threads)

if(TARGET cuelbo::mpi)
  # It puts the MPI example in the compilation database, for the linter.
  add_library(cuelbo_mpi_example OBJECT EXCLUDE_FROM_ALL ../examples/sweep_mpi.cpp)
  target_link_libraries(cuelbo_mpi_example PRIVATE cuelbo::mpi)
endif()

add_benchmark(cuelbo_growth memory/growth.cpp)

add_benchmark(cuelbo_score_memory memory/score_memory.cpp)

add_benchmark(cuelbo_latent_scaling memory/latent_scaling.cpp)

add_benchmark(cuelbo_two_jobs costs/two_jobs.cpp)

add_benchmark(cuelbo_time_case peers/time_case.cpp)
target_link_libraries(cuelbo_time_case PRIVATE nlohmann_json::nlohmann_json)

add_benchmark(cuelbo_variance_suite variance/suite.cpp)
target_include_directories(cuelbo_variance_suite PRIVATE ../src)
target_link_libraries(cuelbo_variance_suite PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

# The hardware's limits, the tuner and the cost model are about the insides, and so reach there.
add_benchmark(cuelbo_limits limits/main.cpp)
target_include_directories(cuelbo_limits PRIVATE ../kernels)
set_source_files_properties(limits/main.cpp PROPERTIES COMPILE_DEFINITIONS ${CUELBO_PACK_DEFINITION})
target_link_libraries(cuelbo_limits PRIVATE cuelbo_thread_pool nlohmann_json::nlohmann_json)
foreach(bytes ${CUELBO_PACK_WIDTHS})
  add_library(cuelbo_limits_${bytes} OBJECT limits/cpu.cpp)
  target_include_directories(cuelbo_limits_${bytes} PRIVATE . ../kernels)
  target_link_libraries(cuelbo_limits_${bytes} PRIVATE cuelbo_warnings cuelbo_pack_${bytes})
  target_link_libraries(cuelbo_limits PRIVATE cuelbo_limits_${bytes})
endforeach()

function(add_inside_benchmark name)
  add_executable(${name} ${ARGN} ${CUELBO_OBJECTS})
  target_link_libraries(${name} PRIVATE cuelbo_bench_problems cuelbo_internals)
  # The search path is for the CUDA module.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                           BUILD_RPATH "$ORIGIN/../lib")
  add_dependencies(${name} cuelbo)
endfunction()

add_inside_benchmark(cuelbo_costs costs/estimates.cpp)
target_compile_definitions(cuelbo_costs PRIVATE CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
target_compile_options(cuelbo_costs PRIVATE $<$<CONFIG:Release>:-O1>)

if(CUELBO_CUDA)
  target_sources(cuelbo_limits PRIVATE limits/cuda_rates.cu)
  foreach(name cuelbo_limits cuelbo_time_case)
    target_compile_definitions(${name} PRIVATE CUELBO_WITH_CUDA)
    target_link_libraries(${name} PRIVATE CUDA::cudart)
  endforeach()
  add_benchmark(cuelbo_workload kernels/workload.cpp)

  add_inside_benchmark(cuelbo_tune kernels/cuda_tune.cu kernels/cuda_tune_main.cpp)
  target_link_libraries(cuelbo_tune PRIVATE CUDA::cudart)

  add_inside_benchmark(cuelbo_launches gpu/launches.cpp)
  target_compile_definitions(cuelbo_launches PRIVATE CUELBO_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
  target_compile_options(cuelbo_launches PRIVATE $<$<CONFIG:Release>:-O1>)

  add_benchmark(cuelbo_targets gpu/targets.cpp)
  target_link_libraries(cuelbo_targets PRIVATE fmt::fmt)

  # Rehearsals, so that these programs still work on the day that there is a card to run them.
  add_test(NAME cuda_tuner_candidates_agree COMMAND cuelbo_tune)
  add_test(NAME cuda_limits_run COMMAND cuelbo_limits cuda)
  add_test(NAME cuda_launches_run COMMAND cuelbo_launches)
  set(rehearsals cuda_tuner_candidates_agree cuda_limits_run cuda_launches_run)
  foreach(job sweep large annealing)
    add_test(NAME cuda_${job}_target_runs COMMAND cuelbo_targets ${job})
    list(APPEND rehearsals cuda_${job}_target_runs)
  endforeach()
  set_tests_properties(${rehearsals} PROPERTIES LABELS cuda
                       ENVIRONMENT CUELBO_SMALL_TESTS=1 SKIP_REGULAR_EXPRESSION "no usable GPU")
endif()
