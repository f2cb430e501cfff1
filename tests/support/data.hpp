#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::test {

inline std::string environment(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

inline std::filesystem::path data_file(const std::string& name) {
  return std::filesystem::path(environment("CUELBO_DATA_DIR", CUELBO_DATA_DIR)) / name;
}

inline constexpr const char* kPimaSmall =
    "logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)";
inline constexpr const char* kPimaLarge =
    "logistic(type ~ npreg + glu + bmi + ped + age, prior_scale=10)";
inline constexpr double kPimaSmallEvidence = -257.23261;
inline constexpr double kPimaLargeEvidence = -259.85754;

inline Model model_of(const std::string& file, const std::string& call) {
  return make_model(read_table(data_file(file)), call);
}

}  // namespace cuelbo::test
