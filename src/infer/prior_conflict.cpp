// A prior that is far from the data need not be far from the posterior: a tight one wins, and the
// noise swells to cover the misfit. So each prior is set against what the data alone say.
#include "infer/prior_conflict.hpp"

#include <algorithm>
#include <map>
#include <typeinfo>

#include "base/text.hpp"
#include "infer/common/prior_strain.hpp"
#include "infer/fit.hpp"

namespace cuelbo::detail {
namespace {

/// The sds between one prior and the data that chance gives once in a thousand fits.
constexpr double kConflictingSds = 3.3;
constexpr std::size_t kMostConflictsNamed = 3;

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
  if (are_unstrained(stated, posterior)) return {};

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
