# The program uses the public API alone, and its own copy of the atomic writer.
find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuelbo_cli ${sources} ../base/atomic_file.cpp)
target_link_libraries(cuelbo_cli PRIVATE cuelbo cuelbo_warnings CLI11::CLI11 fmt::fmt
                                         nlohmann_json::nlohmann_json)
unite_by_folder(cuelbo_cli ${sources})
find_file(CUELBO_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js
          DOC "Chart.js 3, which --report writes into its pages")
set(page_files page.html draw.js charts.js)
if(CUELBO_CHART_JS)
  list(APPEND page_files ${CUELBO_CHART_JS})
else()
  message(STATUS "cuelbo: Chart.js was not found, so the program will refuse --report")
endif()
embed_files(${CMAKE_CURRENT_BINARY_DIR}/generated/report_files.inc ${CMAKE_CURRENT_SOURCE_DIR}/report
            ${page_files})
target_include_directories(cuelbo_cli PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR}/generated)
if(TARGET cuelbo::mpi)
  target_link_libraries(cuelbo_cli PRIVATE cuelbo::mpi)
  set_source_files_properties(launch.cpp PROPERTIES COMPILE_DEFINITIONS CUELBO_WITH_MPI)
endif()
# Its time is all spent in the library, and its parsers are slow to optimise.
target_compile_options(cuelbo_cli PRIVATE $<$<CONFIG:Release>:-O1>)
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(cuelbo_cli PROPERTIES OUTPUT_NAME cuelbo INSTALL_RPATH "$ORIGIN/${to_library}"
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS cuelbo_cli)
