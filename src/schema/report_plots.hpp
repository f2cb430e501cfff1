// What a report draws besides its command's JSON.
#pragma once

#include <optional>

#include "schema/result_json.hpp"

namespace cuelbo::schema {

/// "curve": the bound at each K, from fresh draws, and "series": a path of regimes or volatility.
/// Either is left out if the model has none.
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
