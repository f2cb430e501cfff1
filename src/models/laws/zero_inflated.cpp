// A count that is an extra zero with one probability, and otherwise follows its likelihood.
#include "models/laws/listed.hpp"

namespace cuelbo::detail {
namespace {

/// That probability is its first extra, so that one which levels off stays last.
class ZeroInflatedLaw final : public ListedLaw {
 public:
  explicit ZeroInflatedLaw(const ResponseForm& own) : ListedLaw(own) {
    const auto uniform = [](const kernels::ResponseScale&) {
      return kernels::DefaultPrior{"beta", 1, 1};
    };
    extras.insert(extras.begin(), {{"zi", Extra::Role::limiting, uniform}, {0, 1}});
    is_concave = false;
  }

  [[nodiscard]] Value log_density(const ObservedRows& rows, Values etas,
                                  Values nuisances) const override {
    const Value& log_odds = nuisances[0];
    const Value count = ListedLaw::log_density(rows, etas, nuisances.subspan(1));
    return where(traced::data("response", rows.response), count - softplus(log_odds),
                 softplus(count - log_odds) - softplus(-log_odds));
  }

  [[nodiscard]] double mean(double eta, const double* nuisances) const override {
    return (1 - nuisances[0]) * ListedLaw::mean(eta, nuisances + 1);
  }
  [[nodiscard]] double draw(double eta, const double* nuisances, double trials,
                            kernels::Variates& random) const override {
    return random.uniform() < nuisances[0] ? 0
                                           : ListedLaw::draw(eta, nuisances + 1, trials, random);
  }
  [[nodiscard]] double cdf(double y, double eta, const double* nuisances, double trials,
                           const kernels::Cumulatives& below) const override {
    return std::lerp(ListedLaw::cdf(y, eta, nuisances + 1, trials, below), 1, nuisances[0]);
  }
};

}  // namespace

bool can_be_zero_inflated(const LikelihoodTraits& traits) {
  return traits.support.whole && !traits.support.takes_trials;
}

LawPointer make_zero_inflated_law(const ResponseForm& form) {
  return std::make_shared<ZeroInflatedLaw>(form);
}

}  // namespace cuelbo::detail
