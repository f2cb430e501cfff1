# The program calls the public API, and takes its options and results from src/schema.
find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuelbo_cli ${sources})
target_link_libraries(cuelbo_cli PRIVATE cuelbo cuelbo_warnings CLI11::CLI11 fmt::fmt
                                         nlohmann_json::nlohmann_json)
unite_by_folder(cuelbo_cli ${sources})
target_include_directories(cuelbo_cli PRIVATE ..)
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
