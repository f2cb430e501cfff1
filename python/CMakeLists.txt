# The Python extension. As a project of its own, it packs an installed library and builds none:
#   pip install . --config-settings cmake.source-dir=python \
#     --config-settings cmake.define.cuelbo_ROOT=PREFIX
cmake_minimum_required(VERSION 3.25)
project(cuelbo_python LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(cuelbo REQUIRED)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  set(CUELBO_CUDA ${cuelbo_WITH_CUDA})
  set(CUELBO_UNITY ON)
  set(cuda_module ${cuelbo_CUDA_MODULE})
else()
  set(cuda_module $<TARGET_FILE:cuelbo_cuda>)
endif()
if(SKBUILD AND NOT PROJECT_IS_TOP_LEVEL)
  # It is packed as built, and a build's own search path would take in the working folder.
  set_target_properties(cuelbo PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG)

# Like the program, it calls the public API, and takes its options and results from src/schema.
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE ../src)
target_link_libraries(_core PRIVATE cuelbo::cuelbo fmt::fmt nlohmann_json::nlohmann_json)
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${CUELBO_WERROR}>:-Werror>)
set_target_properties(_core PROPERTIES UNITY_BUILD ${CUELBO_UNITY} UNITY_BUILD_BATCH_SIZE 0
                                       INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
# Unlike a RUNPATH, an RPATH also searches the interpreter's, where conda has the newer C++ runtime
# that its other packages need.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)

install(TARGETS _core DESTINATION cuelbo COMPONENT python)
# A wheel holds no links, so the library takes the name by which it is loaded.
install(FILES $<TARGET_FILE:cuelbo::cuelbo> RENAME $<TARGET_SONAME_FILE_NAME:cuelbo::cuelbo>
        DESTINATION cuelbo COMPONENT python)
if(CUELBO_CUDA)
  install(FILES ${cuda_module} DESTINATION cuelbo COMPONENT python)
endif()
