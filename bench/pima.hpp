#pragma once

#include <cstdlib>
#include <filesystem>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

/// The environment can say where the data has moved to.
inline std::filesystem::path data_file(const std::string& name) {
  const char* moved = std::getenv("CUELBO_DATA_DIR");
  return std::filesystem::path(moved != nullptr ? moved : CUELBO_DATA_DIR) / name;
}

/// Diabetes on all seven covariates.
inline Model pima_model() {
  return make_model(read_table(data_file("pima.csv")), "logistic(type ~ ., prior_scale=10)");
}

/// 4,096 logistic regressions on the same data.
inline constexpr const char* kPimaSubsets =
    "logistic(type ~ . + log(bmi) + log(age) + log(ped) + log(glu) + log(bp))";

}  // namespace cuelbo::bench
