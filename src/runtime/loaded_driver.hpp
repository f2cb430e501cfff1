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

  /// Makes a started GPU's context current until `leave`. Returns whether it could.
  [[nodiscard]] bool enter(int gpu) const {
    int device = 0;
    void* context = nullptr;
    if (!call("cuDeviceGet", &device, gpu) || !call("cuDevicePrimaryCtxRetain", &context, device))
      return false;
    const bool entered = call("cuCtxPushCurrent_v2", context);
    // The runtime's own reference keeps it alive.
    static_cast<void>(call("cuDevicePrimaryCtxRelease_v2", device));
    return entered;
  }
  void leave() const {
    void* context = nullptr;
    static_cast<void>(call("cuCtxPopCurrent_v2", &context));
  }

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
