#pragma once

#include <cstdlib>
#include <filesystem>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

/// Diabetes on all seven covariates. The environment can say where the data has moved to.
inline Model pima_model() {
  const char* moved = std::getenv("CUELBO_DATA_DIR");
  const std::filesystem::path folder = moved != nullptr ? moved : CUELBO_DATA_DIR;
  return make_model(read_table(folder / "pima.csv"), "logistic(type ~ ., prior_scale=10)");
}

}  // namespace cuelbo::bench
