#include "families/discrete.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/linear_algebra.hpp"

namespace cuelbo::detail {
namespace {

class DiscreteSampler final : public Sampler {
 public:
  DiscreteSampler(const Distribution& q, Workspace& workspace, const Sampled& sampled)
      : backend_(workspace.backend()) {
    std::vector<double> logs;
    for (const Choice& choice : choices_of(q)) {
      const double rival = q.family() == Family::bernoulli ? choice.log_probabilities[1] : 0;
      log_normaliser_ -= rival;
      for (Index i = 0; i < choice.indicators; ++i)
        logs.push_back(choice.log_probabilities[to_size(i)] - rival);
    }
    std::vector<Index> ends = q.outcomes();
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    indicators_ = {{0, q.dim()},          ends.empty() ? nullptr : workspace.copy_of<Index>(ends),
                   workspace.reals(logs), workspace.reals(indicator_means(q)),
                   sampled.temperature,   {}};
    if (sampled.gradient) sums_.emplace(workspace, q.dim(), sampled.capacity);
  }

  void transform(const Chunk& c) override {
    indicators_.draws = c.draws;
    indicators_.z = c.deviation;
    backend_.run(kernels::DrawIndicators{indicators_, c.noise, log_normaliser_, c.log_weights});
  }

  void accumulate(const Chunk& c, kernels::Coefficients from) override {
    backend_.run(kernels::IndicatorGradient{indicators_, from.score, c.gradient});
    if (sums_) sums_->add(c.draws, c.gradient);
  }

  void gradient(Index groups, double multiplier, const AddTerm& add) const override {
    for (Index i = 0; sums_ && i < indicators_.rows; ++i)
      add({i, multiplier / static_cast<double>(groups), &*sums_, i});
  }

 private:
  Backend& backend_;
  kernels::Indicators indicators_;
  double log_normaliser_ = 0;
  std::optional<RowTotals> sums_;
};

}  // namespace

std::vector<Choice> choices_of(const Distribution& q) {
  const bool bernoulli = q.family() == Family::bernoulli;
  std::vector<Choice> choices;
  for (Index first = 0; first < q.dim(); first += choices.back().indicators) {
    const Index count = bernoulli ? 1 : q.outcomes()[choices.size()];
    Vector logits = Vector::Zero(bernoulli ? 2 : count);
    logits.head(count) = as_vector(q.parameters()).segment(first, count);
    choices.push_back({first, count, flatten(logits.array() - log_sum_exp(logits))});
  }
  return choices;
}

std::vector<double> indicator_means(const Distribution& q) {
  std::vector<double> means;
  for (const Choice& choice : choices_of(q)) {
    for (Index i = 0; i < choice.indicators; ++i)
      means.push_back(std::exp(choice.log_probabilities[to_size(i)]));
  }
  return means;
}

double log_mass(const std::vector<Choice>& choices, std::span<const double> z) {
  double total = 0;
  for (const Choice& choice : choices) {
    const auto own = z.subspan(to_size(choice.first), to_size(choice.indicators));
    const auto outcome = to_size(std::ranges::find(own, 1) - own.begin());
    const Index zeros = choice.indicators - (outcome < own.size() ? 1 : 0);
    if (outcome == choice.log_probabilities.size() || std::ranges::count(own, 0) != zeros)
      return -kernels::kInfinity;
    total += choice.log_probabilities[outcome];
  }
  return total;
}

std::unique_ptr<Sampler> bind_discrete(const Distribution& q, Workspace& workspace,
                                       const Sampled& sampled) {
  return std::make_unique<DiscreteSampler>(q, workspace, sampled);
}

}  // namespace cuelbo::detail
