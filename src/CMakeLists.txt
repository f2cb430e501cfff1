find_package(Eigen3 3.4 REQUIRED NO_MODULE GLOBAL)
find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json 3.9 REQUIRED GLOBAL)
find_package(Boost 1.71 REQUIRED CONFIG GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)
find_package(Iconv REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_path(DATE_INCLUDE_DIR date/date.h REQUIRED)
find_path(LBFGSPP_INCLUDE_DIR LBFGS.h REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

# What the library's insides need. Tests of those insides use it too.
add_library(cuelbo_internals INTERFACE)
target_include_directories(cuelbo_internals INTERFACE . ../include ../kernels)
target_include_directories(cuelbo_internals SYSTEM INTERFACE ${LBFGSPP_INCLUDE_DIR}
                                                             ${CSV_INCLUDE_DIR} ${DATE_INCLUDE_DIR})
target_link_libraries(cuelbo_internals INTERFACE cuelbo_warnings Boost::headers Eigen3::Eigen
                      fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CSV_LIBRARY}
                      ZLIB::ZLIB Iconv::Iconv ${CMAKE_DL_LIBS})
# Eigen's own threads would make its sums depend on the thread count.
target_compile_definitions(cuelbo_internals INTERFACE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)

find_file(CUELBO_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js
          DOC "Chart.js 3, which --report writes into its pages")
set(page_files page.html draw.js data.js charts.js)
if(CUELBO_CHART_JS)
  list(APPEND page_files ${CUELBO_CHART_JS})
else()
  message(STATUS "cuelbo: Chart.js was not found, so --report will be refused")
endif()
embed_files(${CMAKE_CURRENT_BINARY_DIR}/generated/report_files.inc
            ${CMAKE_CURRENT_SOURCE_DIR}/schema/report ${page_files})
set_source_files_properties(schema/report_files.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(c_api/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS CUELBO_VERSION="${PROJECT_VERSION}")
set_source_files_properties(runtime/cpu_backend.cpp PROPERTIES
                            COMPILE_DEFINITIONS ${CUELBO_PACK_DEFINITION})
list(FILTER sources EXCLUDE REGEX "/(cli/|cuda_)[^/]*$")
add_library(cuelbo_host OBJECT ${sources})
unite_by_folder(cuelbo_host ${sources})
target_link_libraries(cuelbo_host PRIVATE cuelbo_internals)
target_compile_options(cuelbo_host PRIVATE $<$<CONFIG:Release>:-O$<IF:$<BOOL:${CUELBO_QUICK}>,1,2>>)

set(CUELBO_OBJECTS $<TARGET_OBJECTS:cuelbo_host> ${CUELBO_KERNEL_OBJECTS})
set(CUELBO_OBJECTS ${CUELBO_OBJECTS} PARENT_SCOPE)

add_library(cuelbo SHARED ${CUELBO_OBJECTS})
add_library(cuelbo::cuelbo ALIAS cuelbo)
target_link_libraries(cuelbo PRIVATE cuelbo_internals)
target_compile_features(cuelbo PUBLIC cxx_std_20)
target_include_directories(cuelbo PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A minor release may add members to structs, so programs are recompiled for it.
set_target_properties(cuelbo PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LINKER_LANGUAGE CXX INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
function(export_only target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
endfunction()
export_only(cuelbo)

if(CUELBO_CUDA)
  add_subdirectory(runtime)
  add_dependencies(cuelbo cuelbo_cuda)
  set_source_files_properties(runtime/gpus.cpp PROPERTIES COMPILE_DEFINITIONS
    "CUELBO_CUDA_MODULE=\"$<TARGET_FILE_NAME:cuelbo_cuda>\";CUELBO_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR}")
endif()

if(CUELBO_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX GLOBAL)
endif()
# FindMPI defines its target even when it finds nothing.
if(CUELBO_MPI AND MPI_CXX_FOUND)
  add_library(cuelbo_mpi INTERFACE)
  add_library(cuelbo::mpi ALIAS cuelbo_mpi)
  target_link_libraries(cuelbo_mpi INTERFACE cuelbo MPI::MPI_CXX)
endif()

if(NOT SKBUILD)
  add_subdirectory(cli)
endif()
