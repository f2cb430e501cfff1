cmake_minimum_required(VERSION 3.25)
project(cuelbo VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Batched ELBO estimation on CUDA and SIMD CPUs")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CUELBO_MPI "Let the program share work over MPI, if MPI is found" ON)
option(CUELBO_NATIVE "Build the CPU kernels for this processor alone" OFF)
option(CUELBO_QUICK "Optimise all but the kernels less, for a shorter first build" OFF)
option(CUELBO_UNITY "Compile a folder at a time: quicker from clean, slower after one edit" ON)
option(CUELBO_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
include(cmake/cuda.cmake)
include(cmake/embed.cmake)
include(cmake/likelihoods.cmake)
include(cmake/unity.cmake)

add_library(cuelbo_warnings INTERFACE)
# -Wpsabi is about passing wide packs between functions, which are always inlined here.
set(warnings -Wall -Wextra -Wshadow -Wno-psabi $<$<BOOL:${CUELBO_WERROR}>:-Werror>)
target_compile_options(cuelbo_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

add_subdirectory(kernels)
add_subdirectory(src)
include(cmake/install.cmake)

# scikit-build-core sets the first, for pip, and scripts/lint the second.
if(SKBUILD OR CUELBO_PYTHON)
  add_subdirectory(python)
else()
  include(cmake/package.cmake)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
