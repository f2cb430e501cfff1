# A project of its own, built against an installed cuelbo:
#   cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(cuelbo_examples LANGUAGES C CXX)

option(CUELBO_WERROR "Treat compiler warnings as errors" OFF)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-pedantic>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2008;-Wall;-Wextra>")
if(CUELBO_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,Fortran>:-Werror>)
endif()

# Before find_package, which offers cuelbo::fortran to a project that has Fortran enabled.
include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
else()
  message(STATUS "There is no Fortran compiler, so the Fortran example is left out.")
endif()

find_package(cuelbo REQUIRED OPTIONAL_COMPONENTS mpi)

foreach(example compare_pima estimate_arrays order_book traced_growth withheld_digit)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE cuelbo::cuelbo)
endforeach()

enable_testing()

# The true log evidences are -257.233 and -259.858.
add_test(NAME compare_pima COMMAND compare_pima ${PROJECT_SOURCE_DIR}/../data/pima.csv)
set_tests_properties(compare_pima PROPERTIES PASS_REGULAR_EXPRESSION
  "rank 1: log evidence -257\\.2[1-4].*rank 2: log evidence -259\\.8[4-7]")

# In closed form the ELBO is -17.859. The bound lies just under the log evidence, -16.831.
add_test(NAME estimate_arrays COMMAND estimate_arrays)
set_tests_properties(estimate_arrays PROPERTIES PASS_REGULAR_EXPRESSION
  "ELBO -17\\.8[56].*IW bound -16\\.8[2-4]")

# Quadrature gives -62.765 and -60.393.
add_test(NAME traced_growth COMMAND traced_growth ${PROJECT_SOURCE_DIR}/../data/menarche.csv)
set_tests_properties(traced_growth PROPERTIES PASS_REGULAR_EXPRESSION
  "symmetric curve: log evidence -62\\.7[5-7].*skewed curve: log evidence -60\\.(3[89]|40)")

set(mpi_anywhere OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1)
if(cuelbo_mpi_FOUND)
  add_executable(sweep_mpi sweep_mpi.cpp)
  target_link_libraries(sweep_mpi PRIVATE cuelbo::mpi)
  add_test(NAME sweep_mpi COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:sweep_mpi>
                                  ${PROJECT_SOURCE_DIR}/../data/pima.csv)
  # The true probability is 0.8028.
  set_tests_properties(sweep_mpi PROPERTIES PASS_REGULAR_EXPRESSION "128 models on 2 ranks.* 0\\.80[1-4]"
    ENVIRONMENT "${mpi_anywhere}")
endif()

# The examples from here on compare their figures with the truth themselves.
add_test(NAME order_book COMMAND order_book)
add_test(NAME withheld_digit COMMAND withheld_digit ${PROJECT_SOURCE_DIR}/../data/digits.csv)

add_executable(fit_in_c fit_in_c.c)
set_target_properties(fit_in_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(fit_in_c PRIVATE cuelbo::cuelbo m)
add_test(NAME fit_in_c COMMAND fit_in_c ${PROJECT_SOURCE_DIR}/../data/pima.csv)

if(TARGET cuelbo::fortran)
  add_executable(fit_in_fortran fit_in_fortran.f90)
  target_link_libraries(fit_in_fortran PRIVATE cuelbo::fortran)
  add_test(NAME fit_in_fortran COMMAND fit_in_fortran)
  find_package(MPI COMPONENTS Fortran)
endif()
if(MPI_Fortran_HAVE_F08_MODULE)
  add_executable(sweep_in_fortran sweep_in_fortran.f90)
  target_link_libraries(sweep_in_fortran PRIVATE cuelbo::fortran MPI::MPI_Fortran)
  add_test(NAME sweep_in_fortran
           COMMAND ${CMAKE_COMMAND} -DMPIEXEC=${MPIEXEC_EXECUTABLE} -DPROGRAM=$<TARGET_FILE:sweep_in_fortran>
                   -P ${PROJECT_SOURCE_DIR}/package/kill_and_resume.cmake)
  set_tests_properties(sweep_in_fortran PROPERTIES ENVIRONMENT "${mpi_anywhere}")
endif()

if(cuelbo_WITH_CUDA)
  check_language(CUDA)
endif()
if(cuelbo_WITH_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80)
  endif()
  # The same runtime as the library's.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(calibrate_decay calibrate_decay.cu)
  target_link_libraries(calibrate_decay PRIVATE cuelbo::cuelbo CUDA::cudart)
  add_test(NAME calibrate_decay_cuda COMMAND calibrate_decay)
  set_tests_properties(calibrate_decay_cuda PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)
else()
  message(STATUS "cuelbo or this machine lacks CUDA, so the CUDA example is left out.")
endif()

add_subdirectory(package)
