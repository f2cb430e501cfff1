// A prior that is far from the data need not be far from the posterior: a tight one wins, and the
// noise swells to cover the misfit. So each prior is set against what the data alone say.
#include "infer/prior_conflict.hpp"

#include <algorithm>
#include <map>
#include <typeinfo>

#include "base/text.hpp"
#include "infer/fit.hpp"

namespace cuelbo::detail {
namespace {

/// The sds between one prior and the data that chance gives once in a thousand fits.
constexpr double kConflictingSds = 3.3;
/// A posterior within this many sds of its prior shows no strain.
constexpr double kUnstrainedSds = 2;
constexpr std::size_t kMostConflictsNamed = 3;

/// A marginal as a normal, over the logarithm if the parameter is positive.
class NormalSummary {
 public:
  NormalSummary(const Marginal& marginal, Interval support)
      : support_(support), mean_(marginal.mean), sd_(marginal.sd) {
    if (support != kAboveZero) return;
    const double variance = std::log1p(std::pow(marginal.sd / marginal.mean, 2));
    mean_ = std::log(marginal.mean) - variance / 2;
    sd_ = std::sqrt(variance);
  }

  /// The prior's coordinate at this many sds from the mean, kept inside the support.
  [[nodiscard]] double coordinate(double sds) const {
    const double value = mean_ + sds * sd_;
    if (std::isinf(support_.high)) return value;
    const double margin = 1e-9 * (support_.high - support_.low);
    return support_.unconstrain(std::clamp(value, support_.low + margin, support_.high - margin));
  }
  [[nodiscard]] double sds_to(double coordinate) const {
    return ((std::isinf(support_.high) ? coordinate : support_.constrain(coordinate)) - mean_) /
           sd_;
  }

 private:
  Interval support_;
  double mean_;
  double sd_;
};

/// In nats, below the prior's peak.
double fall_of(const Prior& prior, double coordinate) {
  return prior.density.at(prior.mode()).value - prior.density.at(coordinate).value;
}

/// sqrt(2 x the least that the prior and the data lose by meeting). For a normal prior this is the
/// distance between the two means, over the sd of their difference.
double sds_apart(const Prior& prior, const Marginal& estimate) {
  const NormalSummary data(estimate, prior.support);
  const double start = data.coordinate(0);
  const double mode = prior.mode();
  // A density that does not fall toward 0, as a half-normal's, has no quarrel with small values.
  if (prior.support == kAboveZero && start < mode && prior.density.at(start).slope <= 1) return 0;
  double least = kernels::kInfinity;
  // The nodes crowd at both ends, as either side may be far the narrower.
  for (int node = -400; node <= 400; ++node) {
    const double at = start + (mode - start) / (1 + std::exp(node / 20.0));
    least = std::min(least, fall_of(prior, at) + 0.5 * std::pow(data.sds_to(at), 2));
  }
  return std::isfinite(least) ? std::sqrt(2 * std::max(least, 0.0)) : 0;
}

/// Whether the posterior is neither far out in the prior, nor so wide that the prior shapes it.
bool is_unstrained(const Prior& prior, const Marginal& posterior) {
  const NormalSummary own(posterior, prior.support);
  const double width = own.coordinate(1) - own.coordinate(-1);
  return std::isinf(prior.support.high) && sds_apart(prior, posterior) < kUnstrainedSds &&
         fall_of(prior, prior.mode() - width) < 0.5 && fall_of(prior, prior.mode() + width) < 0.5;
}

using MarginalsByName = std::map<std::string, Marginal, std::less<>>;

MarginalsByName by_name(std::span<const Marginal> marginals) {
  MarginalsByName named;
  for (const Marginal& marginal : marginals) named.emplace(marginal.name, marginal);
  return named;
}

MarginalsByName estimates_of(Session& session, const Target& target) {
  try {
    const std::optional<Model> vague = target.under_vague_priors();
    return by_name(vague ? rough_posterior(session, *vague)
                         : target.data_estimates(session.backend()));
  } catch (const Error& error) {
    // Without its priors a model may have no fit. Its posterior is then all there is to go by.
    if (typeid(error) != typeid(Error) && typeid(error) != typeid(InputError)) throw;
    return {};
  }
}

}  // namespace

Findings find_prior_conflicts(Session& session, const Model& model,
                              std::span<const Marginal> posterior) {
  std::vector<StatedPrior> stated = model.target()->stated_priors();
  if (stated.empty()) return {};
  const MarginalsByName fitted = by_name(posterior);
  std::erase_if(stated, [&](const StatedPrior& own) { return !fitted.contains(own.name); });
  if (std::ranges::all_of(stated, [&](const StatedPrior& own) {
        return is_unstrained(own.prior, fitted.at(own.name));
      }))
    return {};

  const MarginalsByName estimates = estimates_of(session, *model.target());
  // Among many priors, one is further out by chance.
  const double limit = std::sqrt(kConflictingSds * kConflictingSds +
                                 2 * std::log(static_cast<double>(stated.size())));
  std::multimap<double, Findings, std::greater<>> conflicts;
  for (const auto& [name, prior, unit] : stated) {
    const Marginal& fit = fitted.at(name);
    const bool estimated = estimates.contains(name);
    const Marginal& data = estimated ? estimates.at(name) : fit;
    const double sds = sds_apart(prior, data);
    if (!(sds > limit)) continue;
    conflicts.emplace(sds, Findings())
        ->second.add(estimated ? doubt::kPriorConflict : doubt::kStrainedPrior,
                     {{"name", in_quotes(name)},
                      {"prior", prior.text},
                      {"sds", sds},
                      {"estimate", data.mean / unit},
                      {"sd", data.sd / unit},
                      {"fitted", fit.mean / unit}});
  }
  Findings findings;
  for (std::size_t place = 0; const auto& [sds, conflict] : conflicts) {
    if (place++ < kMostConflictsNamed) findings.add(conflict);
  }
  if (conflicts.size() > kMostConflictsNamed)
    findings.add(doubt::kMorePriorConflicts, {{"count", conflicts.size()}});
  return findings;
}

std::vector<Marginal> rough_posterior(Session& session, const Model& model) {
  return fit_on(session, model,
                {.k = 1,
                 .target_error = 1,
                 .max_samples = 2048,
                 .method = Evidence::Method::importance})
      .posterior;
}

}  // namespace cuelbo::detail
