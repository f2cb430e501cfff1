find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)

# Collects the kernels' object files, to be linked after all others and narrowest instruction set
# first. Where they hold copies of one inline function, the linker then keeps the most portable.
set(objects)
function(add_kernels name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE cuelbo_warnings)
  set(objects ${objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

if(CUELBO_CUDA)
  add_kernels(cuelbo_cuda_stages cuda/latent.cu cuda/launch.cu cuda/neural.cu cuda/sort.cu
                                 cuda/sweep.cu)
  foreach(real float double)
    add_kernels(cuelbo_cuda_${real} cuda/regression.cu)
    target_compile_definitions(cuelbo_cuda_${real} PRIVATE CUELBO_REAL=${real})
  endforeach()
  foreach(name stages float double)
    target_compile_options(cuelbo_cuda_${name} PRIVATE -lineinfo -Xfatbin=-compress-all)
  endforeach()
endif()

set(flags_16)
set(flags_32 -mavx2 -mfma)
set(flags_64 ${flags_32} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
set(widths 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND widths 32 64)
endif()
foreach(bytes ${widths})
  set(pack cuelbo_pack_${bytes})
  add_library(${pack} INTERFACE)
  target_compile_definitions(${pack} INTERFACE CUELBO_PACK_BYTES=${bytes})
  target_compile_options(${pack} INTERFACE ${flags_${bytes}} -ffp-contract=fast -fno-math-errno)
  # Interleaves the long dependent chains of neighbouring packs: a fifth faster on Zen 3.
  target_compile_options(${pack} INTERFACE
                         "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  target_link_libraries(${pack} INTERFACE OpenMP::OpenMP_CXX)
  add_kernels(cuelbo_cpu_${bytes} cpu/runner.cpp cpu/interpreter.cpp cpu/latent.cpp cpu/neural.cpp
                                  cpu/sweep.cpp)
  target_link_libraries(cuelbo_cpu_${bytes} PRIVATE ${pack})
endforeach()

set(CUELBO_KERNEL_OBJECTS ${objects} PARENT_SCOPE)
set(CUELBO_PACK_WIDTHS ${widths} PARENT_SCOPE)
