// Sharing one job among several devices and processes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuelbo/estimate.hpp"

namespace cuelbo {

/// Processes that all make the same call, with the same arguments. cuelbo/mpi.hpp makes one.
struct Cluster {
  int rank = 0;
  int size = 1;
  /// Takes this process's bytes and returns every process's, in the order of their ranks.
  std::function<std::vector<std::string>(const std::string&)> all_gather{};
};

/// Who works beside the call's own context. Every process gets the whole result, and it does not
/// depend on how many took part. All must have the same precision. Under Device::automatic they
/// agree on a kind of device, and otherwise must name the same.
struct Sharing {
  /// More contexts in this process, such as its other GPUs. Each runs on a thread of its own.
  std::vector<Context*> contexts{};
  Cluster cluster{};
};

/// `estimate`, with its draws shared out. They are the same draws, so the two agree to rounding.
/// CUBO, PIWAE, split, curve and minibatches are not shared: each process does all the work.
CUELBO_API Estimate estimate_shared(Context& context, const Model& model, const Approximation& q,
                                    const EstimateOptions& options, const Sharing& sharing);

}  // namespace cuelbo
