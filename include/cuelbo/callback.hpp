// Models whose log density is the caller's own code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cuelbo/context.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo {

/// A batch of points to evaluate. The arrays are in the callback's memory, and hold one draw after
/// another. They are double in either precision.
struct Draws {
  std::size_t count = 0;
  std::size_t dim = 0;
  const double* z = nullptr;      ///< count x dim.
  double* log_density = nullptr;  ///< Set each log p(x, z). Minus infinity is a weight of zero.
  double* gradient = nullptr;     ///< count x dim: set it too, unless it is null.
  /// For device memory, the cudaStream_t on which to enqueue the work. Do not wait for it.
  void* stream = nullptr;
  int gpu = -1;  ///< For device memory, the GPU that holds it.
  /// For make_callback_models: the place of each draw's data set, from 0. Otherwise null.
  const std::int64_t* sets = nullptr;
};

struct Callback {
  /// Called on the thread that called the library, with the context's GPU current. What it throws
  /// reaches that caller as it is.
  std::function<void(const Draws&)> evaluate{};
  /// One for each unknown. Unknowns range over all real numbers.
  std::vector<std::string> names{};
  bool has_gradient = true;  ///< If not, only score-function gradients apply.
  Memory memory = Memory::host;
  std::string name = "callback";
  std::vector<double> start{};  ///< Where fits begin; 0 if empty.
  Observations observations{};  ///< From observations_of. `compare` checks that models agree on it.

  /// The names of what a posterior shows in place of the unknowns, such as their constrained
  /// values.
  std::vector<std::string> reported{};
  /// Sets those values for each draw of z. Both are on the host, and hold one draw after another.
  std::function<void(std::span<const double> z, std::span<double> values)> report{};
  /// Empty, or for each reported value the least and the greatest at which the log density keeps
  /// its digits. The evidence of a posterior that goes beyond them is unreliable.
  std::vector<std::array<double, 2>> safe_ranges{};
  std::vector<std::string> priors{};  ///< For people to read, such as "mu ~ Normal".
  /// Draws of z from its prior, one after another, from which a fit searches for modes.
  std::vector<double> prior_draws{};
  /// A sentence for each reason why the prior may not integrate to 1. Any makes the evidence
  /// unreliable.
  std::vector<std::string> unnormalised{};
};

CUELBO_API Model make_callback_model(Callback callback);

/// One of a callback's data sets, or one of its settings. What is unset comes from the callback.
struct DataSet {
  std::string name{};
  /// If neither this nor the callback has any, each data set is taken to have its own.
  std::optional<Observations> observations{};
  std::vector<double> start{};
};

/// A model for each data set. A sweep of them puts many data sets' draws in each call of
/// `evaluate`, and may call `report` from other threads, one call at a time.
CUELBO_API std::vector<Model> make_callback_models(Callback callback,
                                                   const std::vector<DataSet>& sets);

struct GradientCheck {
  bool passed = false;
  /// Names each coordinate at fault, with both values.
  std::string message;
  std::vector<std::size_t> faults{};
  std::vector<double> supplied{};
  std::vector<double> numerical{};
  Placement placement{};
};

/// Compares a model's gradient at z with extrapolated finite differences. A coordinate passes if
/// they agree to `tolerance`, relatively, or within the differences' own error. It needs f64.
CUELBO_API GradientCheck check_gradient(Context& context, const Model& model,
                                        std::span<const double> z, double tolerance = 1e-5);

}  // namespace cuelbo
