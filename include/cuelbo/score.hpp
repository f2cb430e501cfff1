#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cuelbo/context.hpp"
#include "cuelbo/fit.hpp"
#include "cuelbo/table.hpp"

namespace cuelbo {

struct ScoreOptions {
  std::int64_t k = 1000;  ///< Draws for each row, from 2 to 65,536.
  std::uint64_t seed = 0;
  /// The share of ordinary rows that may pass the threshold.
  double false_alarms = 0.01;
  /// Optimise each row's own q before drawing from it, and report the two gaps.
  bool refine = false;
  int columns = 3;  ///< How many of the columns that contribute most to name for each row.
  int top = 10;     ///< How many rows to keep as the strangest.
  bool drop_missing = false;
  std::filesystem::path csv{};  ///< If given, every row's results are written here.
  /// If given, it gets every row's results, a part at a time and in order.
  std::function<void(const Table&)> each_part{};
  std::string encoding = "UTF-8";  ///< Of the file that score_file reads, as in ReadOptions.
};

/// A row's score is the estimate of -log p(x), in nats and in the data's own units.
/// docs/neural-models.md lists the tables' columns.
struct Scores {
  Table table;  ///< Each row's results. Empty after score_file, which does not keep them.
  Table strangest;
  std::int64_t rows = 0;
  std::int64_t dropped_rows = 0;
  std::int64_t alarms = 0;
  std::int64_t unreliable = 0;
  double threshold = 0;
  /// The rate that the threshold has: at most the one asked for, if there were enough rows to set
  /// it.
  double false_alarms = 0;
  /// Means over the rows, with their Monte Carlo errors: "log_likelihood", and with `refine`,
  /// "elbo", "refined_elbo", "amortisation_gap" and "approximation_gap".
  std::vector<Figure> figures;
  std::vector<std::string> warnings;
  Placement placement{};
  std::vector<Finding> findings{};  ///< The warnings, each with its code.
};

/// Says how strange each row is to the fit of a vae. Columns are matched by name, and those that
/// the model does not use pass through.
CUELBO_API Scores score(Context& context, const Fit& fit, const Table& table,
                        const ScoreOptions& options = {});

/// The same for a file of any length, in bounded memory. The path "-" stands for standard input.
CUELBO_API Scores score_file(Context& context, const Fit& fit, const std::filesystem::path& path,
                             const ScoreOptions& options = {});

}  // namespace cuelbo
