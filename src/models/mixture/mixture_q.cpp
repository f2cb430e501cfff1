#include "models/mixture/mixture_q.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <deque>

#include "base/variates.hpp"
#include "estimate/importance.hpp"
#include "infer/common/bounds.hpp"
#include "models/common/source.hpp"
#include "models/mixture/mixture_chains.hpp"

namespace cuelbo::detail {
namespace {

class MixtureQ final : public FactorisedQ, public StartsChains {
 public:
  MixtureQ(const Job& job, const MixtureData& data)
      : job_(job), d_(data), precision_(job.session.backend()), rows_(job.session, data.points) {}

  Convergence search() override {
    search_k();
    // Below the largest k, the chains pass between modes by way of another component.
    if (const Index k = all_.back().best().k(); k == d_.most_k && k > 1 && k <= kMostRelabelled)
      modes_remain_ = !all_.back().explore(best().k() == k) && best().k() == k;
    if (d_.sums_over_k() && best().empty() > 0)
      pruned_.emplace(job_, rows_, modes().prior(), best().filled())
          .start_from(filled_statistics(best()));
    Convergence convergence = best().ascent.convergence;
    for (double& elbo : convergence.trace) elbo += shift();
    return convergence;
  }

  [[nodiscard]] std::vector<Figure> other_bounds() const override {
    std::vector<Figure> bounds;
    bounds.reserve(all_.size());
    for (const MixtureModes& own : all_)
      bounds.push_back({fmt::format("k = {}, with relabellings", own.best().k()),
                        own.best().relabelled_elbo() + shift()});
    return bounds;
  }

  [[nodiscard]] std::optional<DrawsOfQ> draws() override {
    const Index k = best().k();
    const Index dim = d_.points.rows();
    const Index of_rows = d_.points.cols() * (dim * dim / 2 + 30);
    const auto draw = [this, k,
                       random = Random(job_.options.seed, Purpose::evidence)](Index count) mutable {
      return flatten(
          as_vector(best().q().draw_weights(count, k <= kMostRelabelled, random)).array() +
          shift());
    };
    DrawsOfQ draws{
        .draw = draw,
        .cost = static_cast<double>(k) * (static_cast<double>(of_rows) + 2e4 + std::pow(dim, 3)),
        .bound = "labels summed out"};
    draws.covers = covers_ = is_enough(draws);
    return draws;
  }

  [[nodiscard]] std::unique_ptr<MarkovChains> start_chains() override {
    constexpr std::size_t kLeastChains = 4;
    constexpr double kNegligibleNats = 6;
    if (covers_ || doubts().has(Effect::bound_only)) return nullptr;
    ChainsPlan plan{.priors = {}, .least_k = d_.least_k, .starts = {}, .shift = shift()};
    for (Index k = d_.least_k; k <= d_.most_k; ++k) plan.priors.push_back(d_.prior_for(k));
    for (const MixtureModes& own : all_) {
      if (own.best().relabelled_elbo() > best().relabelled_elbo() - kNegligibleNats)
        plan.starts.push_back(&own.best());
    }
    for (const Clustering& rival : rivals()) {
      if (plan.starts.size() < kLeastChains) plan.starts.push_back(&rival);
    }
    plan.starts.resize(std::max(plan.starts.size(), kLeastChains), &best());
    return start_partition_chains(job_, rows_, modes(), std::move(plan));
  }

  [[nodiscard]] Posterior posterior() const override {
    const std::vector<Component> all = shown().components();
    const Index dim = d_.points.rows();
    double total = 0;
    for (const Component& c : all) total += c.concentration;
    std::vector<Marginal> marginals;
    for (Index k = 0; const Component& c : all) {
      const double weight = c.concentration / total;
      marginals.push_back({fmt::format("weight[{}]", ++k), weight,
                           std::sqrt(std::max(weight * (1 - weight), 0.0) / (total + 1))});
      // A mean is a t, which has a variance only with enough degrees of freedom.
      const double spare = c.degrees - static_cast<double>(dim) - 1;
      for (Index i = 0; spare > 0 && i < dim; ++i) {
        marginals.push_back({fmt::format("mean[{},{}]", k, d_.names[to_size(i)]),
                             d_.centres[i] + d_.scales[i] * c.mean[i],
                             d_.scales[i] * std::sqrt(c.scatter(i, i) / (spare * c.mean_weight))});
      }
    }
    return {std::move(marginals), WeightedSample::Origin::approximate,
            [&](Index count) { return draw_components(all, count); }};
  }

  /// Of q, in the order of the marginals.
  [[nodiscard]] std::vector<double> draw_components(const std::vector<Component>& all,
                                                    Index count) const {
    const Index dim = d_.points.rows();
    RandomVariates random(Random(job_.options.seed, Purpose::thinning));
    std::vector<Matrix> roots;
    roots.reserve(all.size());
    for (const Component& c : all)
      roots.emplace_back(Eigen::LLT<Matrix>(c.scatter / c.mean_weight).matrixL());
    std::vector<double> values;
    for (Index draw = 0; draw < count; ++draw) {
      const Vector gammas = Vector::NullaryExpr(
          size_of(all), [&](Index k) { return random.gamma(all[to_size(k)].concentration); });
      for (Index k = 0; k < gammas.size(); ++k) {
        const Component& c = all[to_size(k)];
        values.push_back(gammas[k] / gammas.sum());
        const double degrees = c.degrees - static_cast<double>(dim) + 1;
        if (degrees <= 2) continue;
        const Vector noise = Vector::NullaryExpr(dim, [&] { return random.normal(); });
        const Vector mean =
            c.mean + roots[to_size(k)] * noise / std::sqrt(2 * random.gamma(degrees / 2));
        for (Index i = 0; i < dim; ++i) values.push_back(d_.centres[i] + d_.scales[i] * mean[i]);
      }
    }
    return values;
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    const Index k = best().k();
    Details details;
    details.tables = tables();
    details.findings = doubts();
    if (d_.sums_over_k()) {
      details.notes.push_back(
          fmt::format("The best bound is at k = {}, and the components shown are those that it "
                      "fills. Every bound counts the prior probability of its k.",
                      k));
      if (k == d_.most_k && k < d_.points.cols())
        details.findings.add(best().empty() == 0 ? doubt::kLargestK : doubt::kThinClusters);
    }
    details.notes.emplace_back(
        "The ELBO is for one labelling of the components. Its relabellings add log k!, less log e! "
        "for e empty ones, and the other bounds and the evidence count them.");
    if (!rivals().empty())
      details.notes.push_back(
          fmt::format("Other clusterings that are nearly as good: {}. The components shown are of "
                      "the best alone.",
                      rivals().size()));
    if (best().empty() > 0)
      details.notes.push_back(
          fmt::format("Empty components, which keep their prior: {} of {}.", best().empty(), k));
    details.notes.emplace_back(
        "The means and sds are q's own, and understate the uncertainty where components overlap.");
    return details;
  }

 private:
  /// From a log density of the standardised columns given k, to that of the data and k.
  [[nodiscard]] double shift() const { return d_.log_jacobian() + d_.log_chance_of_k(); }

  /// Those of the k with the best bound.
  [[nodiscard]] const MixtureModes& modes() const {
    return *std::ranges::max_element(
        all_, {}, [](const MixtureModes& own) { return own.best().relabelled_elbo(); });
  }
  [[nodiscard]] const Clustering& best() const { return modes().best(); }

  /// The other modes at that k which hold a notable share.
  [[nodiscard]] std::span<const Clustering> rivals() const {
    constexpr double kNotable = 0.01;
    const Index notable = (modes().shares().array() > kNotable).count();
    return std::span(modes().all()).subspan(1, to_size(std::max<Index>(notable - 1, 0)));
  }

  static RowMatrix filled_statistics(const Clustering& mode) {
    return mode.q().statistics().topRows(mode.filled());
  }

  /// A fit for each k in turn, until three have gained nothing.
  void search_k() {
    const auto next_k = [this] { return d_.least_k + static_cast<Index>(all_.size()); };
    const auto go_on = [&] {
      while (next_k() <= d_.most_k && (all_.empty() || next_k() <= best().k() + 3)) fit_k(next_k());
    };
    go_on();
    if (next_k() > d_.most_k) return;
    // Many clusters may gain nothing until nearly every one has a component.
    const Index far = std::min(d_.most_k, 4 * next_k());
    MixtureModes richer(job_, rows_, d_.prior_for(far), far);
    richer.start_at_random(1);
    const Index filled = richer.best().filled();
    if (filled < next_k()) return;
    MixtureModes pruned(job_, rows_, d_.prior_for(filled), filled);
    pruned.start_from(filled_statistics(richer.best()));
    if (pruned.best().relabelled_elbo() < best().relabelled_elbo()) return;
    while (next_k() <= filled) fit_k(next_k());
    all_.back().start_from(pruned.best().q().statistics());
    go_on();
  }

  void fit_k(Index k) {
    constexpr double kFewRows = 3;
    MixtureModes& own = all_.emplace_back(job_, rows_, d_.prior_for(k), k);
    own.start_at_random(k == 1 ? 1 : d_.starts);
    // A start that seeds a component at one far row never lets go of it.
    if (const Index last = own.best().filled() - 1;
        last > 0 && own.best().q().sizes()[last] < kFewRows) {
      RowMatrix statistics = own.best().q().statistics();
      statistics.row(last).setZero();
      own.start_from(statistics);
    }
    // Spare components help a start to find clusters that a smaller k's own starts miss.
    if (const Index filled = own.best().filled(); filled < k && filled >= d_.least_k)
      all_[to_size(filled - d_.least_k)].start_from(filled_statistics(own.best()));
  }

  /// Whether q's own draws will do for the evidence, by a first look at them. q is too narrow where
  /// components overlap, and knows nothing of other modes or of the ways to fill an empty
  /// component.
  bool is_enough(DrawsOfQ& draws) const {
    constexpr double kEven = 0.75;
    if (d_.sums_over_k() || doubts().has(Effect::bound_only) || modes().all().size() > 1 ||
        best().empty() > 0)
      return false;
    draw_more(job_.session, draws, first_round(draws, job_.options) / 2);
    const Evidence look = summarise_weights(draws.log_weights);
    return look.reliable && look.ess > kEven * static_cast<double>(look.samples);
  }

  /// Why there can be no estimate.
  [[nodiscard]] Findings doubts() const {
    Findings findings;
    if (best().k() > kMostRelabelled)
      findings.add(doubt::kTooManyRelabellings, {{"most", kMostRelabelled}});
    if (modes_remain_) findings.add(doubt::kTooManyClusterings);
    return findings;
  }

  [[nodiscard]] const MixtureFactors& shown() const {
    return (pruned_ ? pruned_->best() : best()).q();
  }

  [[nodiscard]] std::vector<NamedTable> tables() const {
    const MixtureFactors& q = shown();
    const std::vector<Component> all = q.components();
    const Index dim = d_.points.rows();
    const auto column = [&](const auto& value_of) {
      std::vector<double> values(all.size());
      std::ranges::transform(all, values.begin(), value_of);
      return values;
    };
    const std::vector<double> concentrations =
        column([](const Component& c) { return c.concentration; });
    const double total = as_vector(concentrations).sum();
    Table components;
    components
        .add_numbers("component",
                     flatten(Vector::LinSpaced(size_of(all), 1, static_cast<double>(all.size()))))
        .add_numbers("weight", flatten(as_vector(concentrations) / total))
        .add_numbers("concentration", concentrations)
        .add_numbers("mean_weight", column([](const Component& c) { return c.mean_weight; }))
        .add_numbers("degrees", column([](const Component& c) { return c.degrees; }));
    auto wide = std::make_shared<TableData>(components.data());
    for (Index i = 0; i < dim; ++i) {
      wide->append({fmt::format("mean[{}]", d_.names[to_size(i)]), column([&](const Component& c) {
                      return d_.centres[i] + d_.scales[i] * c.mean[i];
                    })});
    }
    for (Index i = 0; i < dim; ++i) {
      for (Index j = i; j < dim; ++j) {
        wide->append({fmt::format("covariance[{},{}]", d_.names[to_size(i)], d_.names[to_size(j)]),
                      column([&](const Component& c) {
                        return d_.scales[i] * d_.scales[j] * c.scatter(i, j) / c.degrees;
                      })});
      }
    }

    const RowMatrix shares = q.responsibilities();
    Vector likeliest(shares.cols());
    for (Index row = 0, k = 0; row < shares.cols(); ++row) {
      shares.col(row).maxCoeff(&k);
      likeliest[row] = static_cast<double>(k + 1);
    }
    Table rows;
    rows.add_numbers("component", flatten(likeliest));
    for (Index k = 0; k < shares.rows(); ++k)
      rows.add_numbers(fmt::format("p{}", k + 1), flatten(shares.row(k)));
    return {{"rows", with_labels(d_.labels, rows)}, {"components", Table(wide)}};
  }

  const Job& job_;
  const MixtureData& d_;
  Backend::InDouble precision_;
  MixtureRows rows_;
  std::deque<MixtureModes> all_;        ///< For each k that was tried.
  std::optional<MixtureModes> pruned_;  ///< The best, less its empty components.
  bool modes_remain_ = false;
  bool covers_ = false;  ///< Whether q serves as the proposal, so that no chains are needed.
};

}  // namespace

std::unique_ptr<FactorisedQ> factorise_mixture(const Job& job, const MixtureData& data) {
  return std::make_unique<MixtureQ>(job, data);
}

}  // namespace cuelbo::detail
