#include "c_api/estimate_options.hpp"

#include <algorithm>

#include "c_api/bound_options.hpp"

namespace cuelbo::c_api {
namespace {

/// Whole groups, and enough of them for a standard error. `estimate` refuses a k that is clamped.
std::int64_t default_samples(std::int64_t k) {
  constexpr std::int64_t kLeastGroups = 32;
  const std::int64_t size = std::clamp<std::int64_t>(k, 1, 1 << 24);
  return std::max(EstimateOptions{}.samples / size, kLeastGroups) * size;
}

}  // namespace

EstimateOptions read_estimate_options(const cuelbo_options* options) {
  EstimateOptions chosen;
  OptionReader reader(options);
  reader.read("curve", chosen.curve);
  const bool grouped = reader.find<std::int64_t>("k") || chosen.curve;
  chosen.bound = read_bound(reader, grouped ? Bound::Kind::importance_weighted : Bound::Kind::elbo);
  chosen.samples = reader.find<std::int64_t>("samples").value_or(default_samples(chosen.bound.k));
  reader.read("gradient", chosen.gradient);
  reader.read("seed", chosen.seed);
  reader.read("sampling", chosen.sampling);
  reader.read("scrambles", chosen.scrambles);
  reader.read("exact-entropy", chosen.exact_entropy);
  reader.read("split", chosen.split);
  reader.read("batch-rows", chosen.batch_rows);
  reader.read("batches", chosen.batches);
  reader.read("temperature", chosen.temperature);
  reader.finish();
  return chosen;
}

}  // namespace cuelbo::c_api
