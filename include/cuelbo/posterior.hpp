// What a fit is for: draws of its posterior, and predictions for new rows.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo {

struct DrawsOptions {
  std::int64_t count = 4000;
  std::uint64_t seed = 0;
};

struct PosteriorDraws {
  Table table;     ///< A row for each draw, and a column for each entry of Fit::summary.
  double ess = 0;  ///< How many independent draws they are worth. Some may be repeats.
  bool reliable = false;
};

/// Draws of equal weight and in random order, in the units of Fit::summary.
CUELBO_API PosteriorDraws posterior_draws(const Fit& fit, const DrawsOptions& options = {});

/// The values of the response that the model's rows hold. It is empty for a model without rows.
CUELBO_API std::vector<double> observed_response(const Model& model);

/// log p(y_i | the draw), at the draws that posterior_draws gives for these options: all the draws
/// of one row, and then of the next. Small groups' effects are integrated, given their other rows.
CUELBO_API std::vector<double> pointwise_log_likelihood(const Model& model, const Fit& fit,
                                                        const DrawsOptions& options = {});

struct PredictOptions {
  double coverage = 0.95;
  std::uint64_t seed = 0;
  bool drop_missing = false;
  std::filesystem::path csv{};  ///< If given, every row's columns and results are written here.
  /// If given, it gets the same, a part at a time and in order.
  std::function<void(const Table&)> each_part{};
  /// These two are for predict_file. It keeps the results only of a file of up to so many rows.
  std::int64_t most_kept = 10'000;
  std::string encoding = "UTF-8";
};

/// docs/posterior.md lists the table's columns.
struct Predictions {
  Table table;
  std::int64_t rows = 0;
  std::int64_t dropped_rows = 0;
  double coverage = 0;
  bool reliable = false;
  std::vector<std::string> warnings{};
  std::vector<Finding> findings{};  ///< The warnings, each with its code.
  Placement placement{};
};

/// The response's mean at each row, with an interval for it and one for a new observation. Columns
/// are matched by name. The fit is of a regression, with or without groups, a gp or an mlp.
CUELBO_API Predictions predict(Context& context, const Fit& fit, const Table& table,
                               const PredictOptions& options = {});

/// The same for a file of any length, in bounded memory. The path "-" stands for standard input.
CUELBO_API Predictions predict_file(Context& context, const Fit& fit,
                                    const std::filesystem::path& path,
                                    const PredictOptions& options = {});

}  // namespace cuelbo
