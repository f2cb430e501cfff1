#include "c_api/estimate_options.hpp"

#include "c_api/bound_options.hpp"

namespace cuelbo::c_api {

EstimateOptions read_estimate_options(const cuelbo_options* options) {
  EstimateOptions chosen;
  OptionReader reader(options);
  reader.read("curve", chosen.curve);
  const bool grouped = reader.find<std::int64_t>("k") || chosen.curve;
  chosen.bound = read_bound(reader, grouped ? Bound::Kind::importance_weighted : Bound::Kind::elbo);
  reader.read("samples", chosen.samples);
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
