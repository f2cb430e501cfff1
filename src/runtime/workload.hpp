#pragma once

#include <optional>
#include <string>

#include "cuelbo/context.hpp"

namespace cuelbo::detail {

/// The one kind of device that can do a job.
struct Need {
  Device device = Device::cpu;
  std::string reason;
  bool has_no_kernel = false;  ///< If so, it is the CPU's work even where a GPU was asked for.
};

/// Devices round differently, so only the kind that began a checkpoint ends it with the same bits.
inline std::optional<Need> checkpoint_need(std::optional<Device> begun_on) {
  if (!begun_on) return {};
  return Need{*begun_on, begun_on == Device::cuda ? "the checkpoint was begun on a GPU"
                                                  : "the checkpoint was begun on the CPU"};
}

/// What a job asks of a back end, roughly. It leaves out work that the host does on either.
struct Workload {
  double operations = 0;   ///< Multiply-adds, counted as Target::cost does.
  double span = 0;         ///< The operations that one GPU thread does, one after another.
  double waits = 0;        ///< How often the host waits for a result.
  double bytes = 0;        ///< The data that a GPU must be sent.
  bool in_double = false;  ///< Whatever the context's precision.
  bool compiles = false;   ///< Whether a GPU needs NVRTC for it.
  std::optional<Need> need{};

  /// For the workload of one draw: that of `draws` of them, in `passes` batches.
  [[nodiscard]] Workload times(double draws, double passes) const {
    Workload all = *this;
    all.operations *= draws;
    all.span *= passes;
    all.waits = passes;
    return all;
  }

  Workload& operator+=(const Workload& next) {
    operations += next.operations;
    span += next.span;
    waits += next.waits;
    bytes += next.bytes;
    in_double |= next.in_double;
    compiles |= next.compiles;
    if (!need || (next.need && need->device == Device::cpu && !need->has_no_kernel))
      need = next.need;
    return *this;
  }
};

}  // namespace cuelbo::detail
