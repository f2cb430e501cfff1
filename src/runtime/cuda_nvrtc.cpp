#include "runtime/cuda_nvrtc.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <filesystem>

#include "runtime/cuda_calls.hpp"

namespace cuelbo::detail {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr Header kKernelHeaders[] = {
#include "kernel_headers.inc"
};

/// NVRTC is 100 MB, so it is loaded only when a traced model meets a GPU.
template <class Function>
Function* nvrtc_function(const char* name) {
  constexpr int kMajor = CUDART_VERSION / 1000;
  void* library = dlopen(fmt::format("libnvrtc.so.{}", kMajor).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) {
    throw DeviceError(
        fmt::format("on a GPU, traced models need NVRTC, from NVIDIA's toolkit or from pip's "
                    "cuelbo[cuda{}]: {}",
                    kMajor, dlerror()));
  }
  return reinterpret_cast<Function*>(function);
}
#define CUELBO_NVRTC(name) nvrtc_function<decltype(name)>(#name)

/// NVRTC opens this by name, and our search path does not pass on to it. If it is not beside NVRTC,
/// the loader may still find it.
void load_builtins(int major, int minor) {
  Dl_info nvrtc{};
  if (dladdr(reinterpret_cast<void*>(CUELBO_NVRTC(nvrtcVersion)), &nvrtc) == 0) return;
  std::filesystem::path file = nvrtc.dli_fname;
  file.replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

std::string compile_for(int gpu, const std::string& source) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : kKernelHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  for (const char* name :
       {"cmath", "cstddef", "cstdint", "cstring", "limits", "type_traits", "utility"}) {
    names.push_back(name);
    texts.push_back("#include \"cuda/runtime_std.cuh\"\n");
  }

  nvrtcProgram program = nullptr;
  const auto require = [&](nvrtcResult status) {
    if (status == NVRTC_SUCCESS) return;
    std::size_t size = 0;
    CUELBO_NVRTC(nvrtcGetProgramLogSize)(program, &size);
    std::string log(size, '\0');
    CUELBO_NVRTC(nvrtcGetProgramLog)(program, log.data());
    throw DeviceError(fmt::format("NVRTC failed to compile a traced model: {}\n{}",
                                  CUELBO_NVRTC(nvrtcGetErrorString)(status), log.c_str()));
  };
  int major = 0;
  int minor = 0;
  require(CUELBO_NVRTC(nvrtcVersion)(&major, &minor));
  load_builtins(major, minor);
  require(CUELBO_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "traced.cu",
                                           static_cast<int>(names.size()), texts.data(),
                                           names.data()));
  const std::shared_ptr<nvrtcProgram> owner(&program, CUELBO_NVRTC(nvrtcDestroyProgram));

  // PTX is better where it works: it suits cards newer than NVRTC, and the driver caches its code.
  const bool ptx = driver_version() >= 1000 * major + 10 * minor;
  const std::string target =
      ptx ? "-arch=compute_80" : fmt::format("-arch=sm_{}", capability_of(gpu));
  const std::array options{"-std=c++20", target.c_str(), "-default-device"};
  require(CUELBO_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()));
  std::size_t size = 0;
  require((ptx ? CUELBO_NVRTC(nvrtcGetPTXSize) : CUELBO_NVRTC(nvrtcGetCUBINSize))(program, &size));
  std::string code(size, '\0');
  require((ptx ? CUELBO_NVRTC(nvrtcGetPTX) : CUELBO_NVRTC(nvrtcGetCUBIN))(program, code.data()));
  return code;
}

}  // namespace cuelbo::detail
