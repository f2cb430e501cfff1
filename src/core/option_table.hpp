// The one table of options, from which the command line, C, Fortran and Python read theirs.
#pragma once

#include "core/option_value.hpp"
#include "core/options.hpp"
#include "cuelbo/callback.hpp"
#include "cuelbo/posterior.hpp"
#include "cuelbo/score.hpp"
#include "cuelbo/sweep.hpp"
#include "cuelbo/variance.hpp"
#include "cuelbo/weights.hpp"

namespace cuelbo::detail {

/// A set of the steps that take options. A function of C is one step, and a command is several.
enum class Scope : unsigned {
  none = 0,
  context = 1U << 0U,
  file = 1U << 1U,  ///< Reading the data.
  rows = 1U << 2U,  ///< Choosing the rows to use.
  call = 1U << 3U,  ///< Making a model from a call.
  arrays = 1U << 4U,
  callback = 1U << 5U,
  check_gradient = 1U << 6U,
  fit = 1U << 7U,
  compare = 1U << 8U,
  estimate = 1U << 9U,
  variance = 1U << 10U,
  sweep = 1U << 11U,
  subsets = 1U << 12U,
  repeats = 1U << 13U,
  score = 1U << 14U,
  weights = 1U << 15U,
  predict = 1U << 16U,
  draws = 1U << 17U,
};

constexpr Scope operator|(Scope a, Scope b) {
  return static_cast<Scope>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr bool overlap(Scope a, Scope b) {
  return (static_cast<unsigned>(a) & static_cast<unsigned>(b)) != 0;
}

/// Fortran goes through C.
enum class FrontEnd { program, c, python };

/// Options that say what a front end does around the library's calls.
struct FrontEndOptions {
  std::uint64_t seed = 0;
  bool json = false;
  bool no_mpi = false;
  bool gap = false;
  bool bound_only = false;
  std::vector<int> gpus;
  std::filesystem::path report;
  std::filesystem::path save;
  std::filesystem::path draws;
  std::filesystem::path csv;
  std::filesystem::path q;
  std::filesystem::path models;
  std::string table;
  std::vector<double> probabilities;
  double tolerance = 1e-5;
  std::vector<double> offset;
  std::vector<double> trials;
  std::vector<double> observations;
  std::string response = "y";
  bool discrete = false;
};

/// Every struct that has options.
struct Settings {
  ContextOptions context;
  ReadOptions file;
  ModelOptions model;
  RegressionArrays arrays;
  Callback callback;
  FitOptions fit;
  EstimateOptions estimate;
  VarianceOptions variance;
  SweepOptions sweep;
  Subsets subsets;
  Repeats repeats;
  ScoreOptions score;
  PredictOptions predict;
  DrawsOptions draws;
  WeightsOptions weights;
  FrontEndOptions front_end;
};

/// A row of the table. Its type and its default are those of its member.
struct Option {
  /// A condition on another option: that it is set, or that it has this value.
  struct Need {
    std::string_view name{};
    std::string_view value{};
  };

  std::string_view name;  ///< As Python spells it.
  Member member;
  std::string_view help;  ///< "{}" stands for a list of the choices.
  std::optional<OptionRange> range{};
  /// What happens by default, if the default value does not say. Then 0 asks for it too.
  std::string_view fallback{};
  Scope scope = Scope::none;
  std::optional<OptionGroup> group{};
  std::optional<FrontEnd> only_in{};
  std::optional<FrontEnd> not_in{};
  /// Without this it would have no effect, which the program refuses.
  Need need{};
  std::vector<std::string_view> excluded{};
  bool is_output = false;  ///< Whether it names a file to write.

  /// `allows_fallback` is false where the default is asked for only by leaving the option out.
  void check(std::string_view spelled, bool allows_fallback = true) const;
};

/// The rows that belong to any step of `scope`, pointing into `settings`.
std::vector<Option> option_table(Settings& settings, Scope scope);

/// The option that sets Bound::parameter for a kind of bound.
struct BoundParameter {
  Bound::Kind kind;
  std::string_view name;
  double fallback;
  OptionRange range;
};

std::span<const BoundParameter> bound_parameters();

}  // namespace cuelbo::detail
