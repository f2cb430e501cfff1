#include "models/mixture/mixture_q.hpp"

#include <fmt/format.h>

#include "models/common/source.hpp"
#include "models/mixture/mixture_chains.hpp"

namespace cuelbo::detail {
namespace {

/// In expected rows.
constexpr double kEmpty = 0.5;
constexpr double kFew = 3;
/// In nats: fits that differ by less are taken for one mode.
constexpr double kSameMode = 0.01;

/// The best of several starts at one k.
struct Clustering {
  std::unique_ptr<Component> prior;
  Ascent ascent;

  [[nodiscard]] MixtureFactors& q() const { return ascent.as<MixtureFactors>(); }
  [[nodiscard]] Index k() const { return q().sizes().size(); }
  [[nodiscard]] Index empty() const { return (q().sizes().array() < kEmpty).count(); }
  [[nodiscard]] Index filled() const { return k() - empty(); }
  /// The posterior has a copy of q's mode for each order of the components. Empty ones are alike.
  [[nodiscard]] double relabelled_elbo() const {
    return ascent.elbo() + kernels::log_gamma(static_cast<double>(k() + 1)) -
           kernels::log_gamma(static_cast<double>(empty() + 1));
  }
};

class MixtureQ final : public FactorisedQ, public StartsChains {
 public:
  MixtureQ(const Job& job, const MixtureData& data)
      : job_(job), d_(data), precision_(job.session.backend()), rows_(job.session, data.points) {}

  Convergence search() override {
    search_k();
    if (d_.sums_over_k() && best().empty() > 0) pruned_ = prune(best(), *best().prior);
    Convergence convergence = best().ascent.convergence;
    for (double& elbo : convergence.trace) elbo += shift();
    return convergence;
  }

  [[nodiscard]] std::vector<Figure> other_bounds() const override {
    std::vector<Figure> bounds;
    bounds.reserve(all_.size());
    for (const Clustering& own : all_)
      bounds.push_back(
          {fmt::format("k = {}, with relabellings", own.k()), own.relabelled_elbo() + shift()});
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
    return DrawsOfQ{
        .draw = draw,
        .cost = static_cast<double>(k) * (static_cast<double>(of_rows) + 2e4 + std::pow(dim, 3)),
        .covers = !d_.sums_over_k() && !doubts().has(Effect::bound_only),
        .bound = "labels summed out"};
  }

  [[nodiscard]] std::unique_ptr<MarkovChains> start_chains() override {
    constexpr std::size_t kLeastChains = 4;
    constexpr double kNegligibleNats = 6;
    if (!d_.sums_over_k() || doubts().has(Effect::bound_only)) return nullptr;
    for (Index k = 1; k <= d_.most_k; ++k) priors_.push_back(d_.prior_for(k));
    std::vector<const Clustering*> starts;
    for (const Clustering& own : all_) {
      if (own.relabelled_elbo() > best().relabelled_elbo() - kNegligibleNats)
        starts.push_back(&own);
    }
    starts.resize(std::max(starts.size(), kLeastChains), &best());

    std::vector<PartitionChain> chains;
    chains.reserve(starts.size());
    for (const Clustering* start : starts)
      chains.emplace_back(d_.points, priors_, start->q().responsibilities(),
                          Random(job_.options.seed, Purpose::chain, size_of(chains)));
    return chains_over_k(job_, rows_, priors_, best().k(), std::move(chains), shift());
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
    return Posterior(std::move(marginals));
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

  [[nodiscard]] const Clustering& best() const {
    return *std::ranges::max_element(all_, {}, &Clustering::relabelled_elbo);
  }

  template <class Start>
  Clustering climb(const Component& prior, int starts, const Start& start) {
    Clustering own{std::make_unique<Component>(prior), {}};
    own.ascent = ascend(job_, {.starts = starts, .each = {1e-3, 1e-6}, .best = {1e-10, 1e-12}},
                        [&](int /*start*/, Random& random) { return start(*own.prior, random); });
    own.q().sort();
    return own;
  }

  /// A fit that starts from another's components, less the empty ones.
  Clustering prune(const Clustering& whole, const Component& prior) {
    return climb(prior, 1, [&](const Component& own, Random& /*random*/) {
      return std::make_unique<MixtureFactors>(rows_, own,
                                              whole.q().statistics().topRows(whole.filled()));
    });
  }

  /// A fit for each k in turn, until three have gained nothing.
  void search_k() {
    for (Index k = d_.least_k; k <= d_.most_k && (all_.empty() || k <= best().k() + 3); ++k) {
      all_.push_back(climb(d_.prior_for(k), k == 1 ? 1 : d_.starts,
                           [&](const Component& prior, Random& random) {
                             return std::make_unique<MixtureFactors>(rows_, prior, k, random);
                           }));
      // A start that seeds a component at one far row never lets go of it.
      if (Clustering& own = all_.back();
          d_.sums_over_k() && own.q().sizes()[own.filled() - 1] < kFew && own.filled() > 1) {
        Clustering fewer = climb(*own.prior, 1, [&](const Component& prior, Random& /*random*/) {
          RowMatrix statistics = own.q().statistics();
          statistics.row(own.filled() - 1).setZero();
          return std::make_unique<MixtureFactors>(rows_, prior, std::move(statistics));
        });
        if (fewer.relabelled_elbo() > own.relabelled_elbo()) own = std::move(fewer);
      }
      // Spare components help a start to find clusters that a smaller k's own starts miss.
      const Index filled = all_.back().filled();
      if (filled == k || filled < d_.least_k) continue;
      Clustering pruned = prune(all_.back(), d_.prior_for(filled));
      Clustering& smaller = all_[to_size(filled - d_.least_k)];
      if (pruned.relabelled_elbo() > smaller.relabelled_elbo() + kSameMode)
        smaller = std::move(pruned);
    }
  }

  /// Whether another start ended at a different mode that is nearly as good.
  [[nodiscard]] bool is_rivalled() const {
    const double top = best().ascent.elbo();
    const std::vector<double> own = best().q().signature();
    return std::ranges::any_of(best().ascent.others, [&](const LocalOptimum& rival) {
      constexpr double kApart = 0.2;  // in the columns' sds
      return top - rival.elbo < 4 &&
             (top - rival.elbo > 0.5 + 1e-4 * std::abs(top) ||
              (as_vector(rival.signature) - as_vector(own)).cwiseAbs().maxCoeff() > kApart);
    });
  }

  /// Why no estimate can rest on this q.
  [[nodiscard]] Findings doubts() const {
    Findings findings;
    if (best().k() > kMostRelabelled) {
      findings.add(doubt::kTooManyRelabellings, {{"most", kMostRelabelled}});
    } else if (!d_.sums_over_k() && (best().empty() > 0 || is_rivalled())) {
      findings.add(best().empty() > 0 ? doubt::kEmptyComponent : doubt::kRivalMode);
    }
    return findings;
  }

  [[nodiscard]] const MixtureFactors& shown() const { return pruned_ ? pruned_->q() : best().q(); }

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
  std::vector<Clustering> all_;       ///< For each k that was tried.
  std::optional<Clustering> pruned_;  ///< The best, less its empty components.
  std::vector<Component> priors_;     ///< The chains', for k = 1, 2, ...
};

}  // namespace

std::unique_ptr<FactorisedQ> factorise_mixture(const Job& job, const MixtureData& data) {
  return std::make_unique<MixtureQ>(job, data);
}

}  // namespace cuelbo::detail
