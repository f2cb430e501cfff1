# The CUDA back end: a module that the library opens on first use, from its own folder.
file(GLOB sources CONFIGURE_DEPENDS cuda_*.cpp)
add_library(cuelbo_cuda_host OBJECT ${sources} borrow.cpp)
unite_by_folder(cuelbo_cuda_host ${sources})
target_include_directories(cuelbo_cuda_host PRIVATE .. ../../include ../../kernels
                                                    ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(cuelbo_cuda_host PRIVATE cuelbo_warnings fmt::fmt CUDA::cudart)
target_compile_options(cuelbo_cuda_host PRIVATE $<$<CONFIG:Release>:-O2>)
list(JOIN CMAKE_CUDA_ARCHITECTURES "," architectures)
target_compile_definitions(cuelbo_cuda_host PRIVATE CUELBO_ARCHITECTURES="${architectures}")
# What NVRTC needs to compile a traced model.
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB formulas CONFIGURE_DEPENDS RELATIVE ${kernels} ${kernels}/likelihoods/*.hpp)
embed_files(${CMAKE_CURRENT_BINARY_DIR}/generated/kernel_headers.inc ${kernels} ${formulas}
            ${PROJECT_BINARY_DIR}/generated/likelihood_files.hpp cuda/runtime_std.cuh
            cuda/traced_block.cuh cuda/tuning.hpp math/array.hpp math/elementary.hpp math/number.hpp
            math/polynomials.hpp math/special.hpp stages/batch.hpp traced/frame.hpp
            traced/operations.hpp)

add_library(cuelbo_cuda MODULE $<TARGET_OBJECTS:cuelbo_cuda_host> ${CUELBO_CUDA_KERNEL_OBJECTS})
target_link_libraries(cuelbo_cuda PRIVATE fmt::fmt CUDA::cudart ${CMAKE_DL_LIBS})
target_link_options(cuelbo_cuda PRIVATE LINKER:-z,defs)
export_only(cuelbo_cuda)
# Its interface is private, so only the library of the same version may open it.
set_target_properties(cuelbo_cuda PROPERTIES SUFFIX .so.${PROJECT_VERSION} LINKER_LANGUAGE CXX
                      INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(SKBUILD)
  # Where pip puts NVIDIA's packages: CUDA 13's share a folder, and CUDA 12's do not.
  set(folders cu${CUDAToolkit_VERSION_MAJOR} cuda_runtime cuda_nvrtc)
  list(TRANSFORM folders REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib")
  set_target_properties(cuelbo_cuda PROPERTIES INSTALL_RPATH "${folders}" BUILD_WITH_INSTALL_RPATH ON)
endif()
