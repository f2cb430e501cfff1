#include "models/mixture/mixture_starts.hpp"

namespace cuelbo::detail {

Index MixtureStarts::at_once(const Backend& backend, const RowMatrix& points, Index k) {
  constexpr Index kTileComponents = 64;          // which a GPU's products take as fast as one
  constexpr Index kIdleShares = Index{1} << 21;  // which take about as long as the wait for them
  constexpr Index kMostStatistics = Index{1} << 16;
  if (backend.device() != Device::cuda) return 1;
  const Index components = std::max(kTileComponents, kIdleShares / points.cols());
  return std::max<Index>(std::min(components, kMostStatistics / count_features(points.rows())) / k,
                         1);
}

MixtureStarts::MixtureStarts(const Job& job, MixtureRows& rows, const Component& prior,
                             const RowMatrix& statistics, Index k)
    : job_(job) {
  for (Index first = 0; first < statistics.rows(); first += k)
    climbers_.push_back(
        {{std::make_unique<MixtureFactors>(rows, prior, statistics.middleRows(first, k))}});
}

Ascent MixtureStarts::take(Index start, std::size_t halt) {
  const std::span<Climber> rest = std::span(climbers_).subspan(to_size(start));
  while (rest[0].halts.size() <= halt) step(rest);
  return std::move(rest[0].halts[halt]);
}

void MixtureStarts::step(std::span<Climber> climbers) const {
  std::vector<MixtureFactors*> moving;
  for (const Climber& own : climbers) {
    if (own.climbs()) moving.push_back(&own.ascent.as<MixtureFactors>());
  }
  const Vector elbos = MixtureFactors::update_together(moving);
  for (Index next = 0; Climber& own : climbers) {
    if (own.climbs()) own.ascent.record(job_, elbos[next++]);
    while (own.climbs()) {
      const std::optional<Stop> stop =
          own.ascent.reason_to_stop(job_, {.nats = kPaces[own.halts.size()], .share = 1e-6});
      if (!stop) break;
      own.ascent.convergence.stop = *stop;
      own.halts.push_back({std::make_unique<MixtureFactors>(own.ascent.as<MixtureFactors>()),
                           own.ascent.convergence});
    }
  }
}

}  // namespace cuelbo::detail
