// What a report draws besides its command's JSON.
#pragma once

#include <optional>

#include "schema/result_json.hpp"

namespace cuelbo::schema {

/// What a fit holds to be drawn, each only if it has it: "series", a path of regimes or volatility;
/// the tables "temperatures" and "modes"; and "trace_per_row", if its trace is not of all the rows.
CUELBO_API json::Json plots_of(const Fit& fit);

/// "predicted": a selection of the rows that were kept, if they have intervals.
CUELBO_API json::Json plots_of(const Predictions& predictions);

/// The same with "curve": the bound at each K, from fresh draws, if the model has one.
CUELBO_API json::Json plots_of(Context& context, const Model& model, const Fit& fit,
                               std::uint64_t seed);

/// The highest score in each run of rows. Runs lengthen as rows come, so its memory is bounded.
class CUELBO_API ScorePeaks {
 public:
  void add(const Table& part);
  [[nodiscard]] json::Json plots() const;

 private:
  struct Peak {
    double row;
    double score;
    json::Json label;
  };

  std::vector<Peak> peaks_;
  std::optional<std::string> label_;
  std::size_t rows_ = 0;
  std::size_t stride_ = 1;
};

}  // namespace cuelbo::schema
