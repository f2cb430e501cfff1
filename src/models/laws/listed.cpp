#include "models/laws/listed.hpp"

namespace cuelbo::detail {

bool can_be_censored(const LikelihoodTraits& traits) {
  bool can = false;
  traits.kernel.compiled.visit([&]<class K>(K /*chosen*/) { can = kernels::Censorable<K, Value>; });
  return can;
}

ListedLaw::ListedLaw(const ResponseForm& own) : ResponseLaw(own) {
  for (const Extra& extra : traits.extras) extras.push_back({extra});
  is_concave = traits.concavity != kernels::Concavity::none;
}

Value ListedLaw::log_density(const ObservedRows& rows, Values etas, Values nuisances) const {
  std::vector<Value> positive;
  for (const Value& own : nuisances) positive.push_back(exp(own));
  const std::optional<Value> trials =
      rows.trials.empty() ? std::nullopt : std::optional(traced::data("trials", rows.trials));
  Value density = log_likelihood(form.likelihood, traced::data("response", rows.response), etas[0],
                                 positive, trials);
  if (rows.censored.empty()) return density;
  std::vector<double> anchors = rows.response;
  for (double& y : anchors) y = traits.observe(y).anchor;
  traits.kernel.compiled.visit([&]<class K>(K /*chosen*/) {
    if constexpr (kernels::Censorable<K, Value>) {
      const Value d = etas[0] - traced::data("anchors", anchors);
      density = where(traced::data("censored", rows.censored), K::log_survival(d, positive.data()),
                      density);
    }
  });
  return density;
}

}  // namespace cuelbo::detail
