// What NVIDIA's driver knows and its runtime cannot say without starting a GPU.
#pragma once

#include <dlfcn.h>

#include <optional>

namespace cuelbo::detail {

/// The driver, if the process has loaded it. This never loads or starts it.
class LoadedDriver {
 public:
  LoadedDriver() : library_(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {}
  LoadedDriver(const LoadedDriver&) = delete;
  LoadedDriver& operator=(const LoadedDriver&) = delete;
  ~LoadedDriver() {
    if (library_ != nullptr) dlclose(library_);
  }

  /// Whether this process has a context on the GPU. Unset if the driver cannot say.
  [[nodiscard]] std::optional<bool> has_started(int gpu) const {
    int device = 0;
    unsigned flags = 0;
    int active = 0;
    if (!call("cuDeviceGet", &device, gpu) ||
        !call("cuDevicePrimaryCtxGetState", device, &flags, &active))
      return {};
    return active != 0;
  }

  /// The GPU of the calling thread's context, if it has one.
  [[nodiscard]] std::optional<int> current_gpu() const {
    int device = 0;
    return call("cuCtxGetDevice", &device) ? std::optional(device) : std::nullopt;
  }

  [[nodiscard]] void* current_context() const {
    void* context = nullptr;
    return call("cuCtxGetCurrent", &context) ? context : nullptr;
  }
  /// Null leaves the thread with none.
  void make_current(void* context) const { static_cast<void>(call("cuCtxSetCurrent", context)); }

 private:
  template <class... Arguments>
  [[nodiscard]] bool call(const char* name, Arguments... arguments) const {
    void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  void* library_;
};

}  // namespace cuelbo::detail
