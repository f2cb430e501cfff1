// mixture(a + b, k=2): its options, the search over k, and its results. It works on standardised
// columns, and adds their Jacobian.
#include <fmt/format.h>

#include <Eigen/Cholesky>

#include "infer/report.hpp"
#include "models/common/source.hpp"
#include "models/mixture/mixture_prior.hpp"
#include "models/mixture/mixture_sum.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostComponents = 256;
constexpr Index kMostMixedColumns = 128;
/// In expected rows.
constexpr double kEmpty = 0.5;
constexpr double kFew = 3;
/// In nats: fits that differ by less are taken for one mode.
constexpr double kSameMode = 0.01;

struct MixtureData {
  std::vector<std::string> names;
  RowMatrix points;
  Vector centres;
  Vector scales;
  Component prior;
  bool scatter_follows_k = true;
  Index least_k = 1;
  Index most_k = 1;
  int starts = 1;
  Table labels;

  /// By default, k components of the prior's size would fill the data's volume.
  [[nodiscard]] Component prior_for(Index k) const {
    Component own = prior;
    if (scatter_follows_k) own.scatter *= std::pow(k, -2.0 / static_cast<double>(points.rows()));
    return own;
  }
  [[nodiscard]] bool sums_over_k() const { return least_k < most_k; }
  /// Of each k that is allowed.
  [[nodiscard]] double log_chance_of_k() const { return -std::log(most_k - least_k + 1); }
  [[nodiscard]] double log_jacobian() const {
    return -static_cast<double>(points.cols()) * scales.array().log().sum();
  }
};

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

class MixtureModel final : public OwnForm {
 public:
  MixtureModel(ModelInfo info, MixtureData data) : OwnForm(std::move(info)), d_(std::move(data)) {}

  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kSweeps = 50;
    constexpr Index kTypicalK = 5;
    const Index k = std::clamp(kTypicalK, d_.least_k, d_.most_k);
    const auto of_row = static_cast<double>(k * (2 * count_features(d_.points.rows()) + 30));
    const double passes = kSweeps * d_.starts * static_cast<double>(k - d_.least_k + 1);
    const Workload pass{.operations = of_row * static_cast<double>(d_.points.cols()),
                        .span = of_row,
                        .bytes = 8 * static_cast<double>(d_.points.size()),
                        .in_double = true};
    // The evidence's thousands of draws go many to a pass.
    return pass.times(passes + 4096, passes + 100);
  }

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    refuse_choices_of_q(model, options);
    const Backend::InDouble precision(session.backend());
    MixtureRows rows(session, d_.points);
    const std::vector<Clustering> all = search_k(session, rows, options);
    const Clustering& best = all[best_of(all)];
    Fit fit = best.ascent.to_fit(model);
    for (double& elbo : fit.trace) elbo += shift();
    set_elbo(fit, exactly(fit.trace.back()));
    for (const Clustering& own : all) {
      fit.bounds.push_back(
          {fmt::format("k = {}, with relabellings", own.k()), own.relabelled_elbo() + shift()});
    }
    add_common_warnings(fit);
    session.begin("estimating the evidence");
    add_evidence(session, rows, all, options, fit);
    if (d_.sums_over_k() && best.empty() > 0) {
      add_components(prune(session, rows, best, *best.prior, options).q(), fit);
    } else {
      add_components(best.q(), fit);
    }
    return fit;
  }

 private:
  /// From a log density of the standardised columns given k, to that of the data and k.
  [[nodiscard]] double shift() const { return d_.log_jacobian() + d_.log_chance_of_k(); }

  static std::size_t best_of(const std::vector<Clustering>& all) {
    return to_size(std::ranges::max_element(all, {}, &Clustering::relabelled_elbo) - all.begin());
  }

  template <class Start>
  static Clustering climb(Session& session, const Component& prior, int starts,
                          const FitOptions& options, const Start& start) {
    Clustering own{std::make_unique<Component>(prior), {}};
    own.ascent = ascend(session, {starts, {1e-3, 1e-6}, {1e-10, 1e-12}}, options,
                        [&](int /*start*/, Random& random) { return start(*own.prior, random); });
    own.q().sort();
    return own;
  }

  /// A fit that starts from another's components, less the empty ones.
  static Clustering prune(Session& session, MixtureRows& rows, const Clustering& whole,
                          const Component& prior, const FitOptions& options) {
    return climb(session, prior, 1, options, [&](const Component& own, Random& /*random*/) {
      return std::make_unique<MixtureFactors>(rows, own,
                                              whole.q().statistics().topRows(whole.filled()));
    });
  }

  /// A fit for each k in turn, until three have gained nothing.
  std::vector<Clustering> search_k(Session& session, MixtureRows& rows,
                                   const FitOptions& options) const {
    std::vector<Clustering> all;
    for (Index k = d_.least_k; k <= d_.most_k && (all.empty() || k <= all[best_of(all)].k() + 3);
         ++k) {
      all.push_back(climb(session, d_.prior_for(k), k == 1 ? 1 : d_.starts, options,
                          [&](const Component& prior, Random& random) {
                            return std::make_unique<MixtureFactors>(rows, prior, k, random);
                          }));
      // A start that seeds a component at one far row never lets go of it.
      if (Clustering& own = all.back();
          d_.sums_over_k() && own.q().sizes()[own.filled() - 1] < kFew && own.filled() > 1) {
        Clustering fewer =
            climb(session, *own.prior, 1, options, [&](const Component& prior, Random& /*random*/) {
              RowMatrix statistics = own.q().statistics();
              statistics.row(own.filled() - 1).setZero();
              return std::make_unique<MixtureFactors>(rows, prior, std::move(statistics));
            });
        if (fewer.relabelled_elbo() > own.relabelled_elbo()) own = std::move(fewer);
      }
      // Spare components help a start to find clusters that a smaller k's own starts miss.
      const Index filled = all.back().filled();
      if (filled == k || filled < d_.least_k) continue;
      Clustering pruned = prune(session, rows, all.back(), d_.prior_for(filled), options);
      Clustering& smaller = all[to_size(filled - d_.least_k)];
      if (pruned.relabelled_elbo() > smaller.relabelled_elbo() + kSameMode)
        smaller = std::move(pruned);
    }
    return all;
  }

  /// Why q alone cannot give the evidence at its own k, if it cannot.
  static const char* doubt_of(const Clustering& best) {
    const double top = best.ascent.elbo();
    const std::vector<double> own = best.q().landmarks();
    const bool rivalled = std::ranges::any_of(best.ascent.rivals, [&](const Rival& rival) {
      constexpr double kApart = 0.2;  // in the columns' sds
      return top - rival.elbo < 4 &&
             (top - rival.elbo > 0.5 + 1e-4 * std::abs(top) ||
              (as_vector(rival.landmarks) - as_vector(own)).cwiseAbs().maxCoeff() > kApart);
    });
    if (best.empty() > 0)
      return "The posterior can fill an empty component in ways that q does not cover";
    return rivalled ? "Another start found a different mode that is nearly as good" : nullptr;
  }

  void add_evidence(Session& session, MixtureRows& rows, const std::vector<Clustering>& all,
                    const FitOptions& options, Fit& fit) const {
    const Clustering& best = all[best_of(all)];
    const Index k = best.k();
    const char* doubt = k > kMostRelabelled ? "Relabellings are counted only up to k = 12"
                        : d_.sums_over_k()  ? nullptr
                                            : doubt_of(best);
    const Index dim = d_.points.rows();
    const Index of_rows = d_.points.cols() * (dim * dim / 2 + 30);
    const double cost =
        static_cast<double>(k) * (static_cast<double>(of_rows) + 2e4 + std::pow(dim, 3));
    Random random(~options.seed);
    const auto draw = [&](Index count) {
      return flatten(as_vector(best.q().draw_weights(count, k <= kMostRelabelled, random)).array() +
                     shift());
    };
    const Estimate summed = report_weights(session, fit, draw, Budget(cost, options), options.k,
                                           doubt == nullptr && !d_.sums_over_k());
    if (doubt != nullptr) {
      fall_back_on_bound(fit, doubt);
    } else if (d_.sums_over_k()) {
      add_sum(session, rows, all, options, fit);
    }
    fall_back_if_unreliable(fit);
    fit.bounds.push_back({"labels summed out", summed.value, summed.standard_error});
    if (d_.sums_over_k()) {
      fit.notes.push_back(
          fmt::format("The best bound is at k = {}, and the components shown are those that it "
                      "fills. Every bound counts "
                      "the prior probability of its k.",
                      k));
      if (k == d_.most_k && k < d_.points.cols()) {
        fit.warnings.emplace_back(
            best.empty() == 0 ? "The data favour the largest k that is allowed; raise max_k."
                              : "The data favour the largest k only for its tighter prior on the "
                                "covariances, so the evidence depends on max_k. The clusters are "
                                "thinner than that prior expects; give a covariance_prior.");
      }
    }
    fit.notes.emplace_back(
        "The ELBO is for one labelling of the components. Its relabellings add log k!, less log e! "
        "for e empty ones, and the other bounds and the evidence count them.");
    if (best.empty() > 0)
      fit.notes.push_back(
          fmt::format("Empty components, which keep their prior: {} of {}.", best.empty(), k));
  }

  void add_sum(Session& session, MixtureRows& rows, const std::vector<Clustering>& all,
               const FitOptions& options, Fit& fit) const {
    constexpr std::size_t kLeastChains = 4;
    constexpr double kNegligibleNats = 6;
    constexpr double kShownChance = 5e-4;
    /// A bound with relabellings is too high by up to about this, where its copies overlap.
    constexpr double kOverlap = 0.5;
    const Clustering& best = all[best_of(all)];
    std::vector<Component> priors;
    for (Index k = 1; k <= d_.most_k; ++k) priors.push_back(d_.prior_for(k));
    // A chain starts at every mode that matters, so chains that cannot pass between them disagree.
    std::vector<const Clustering*> starts;
    for (const Clustering& own : all) {
      if (own.relabelled_elbo() > best.relabelled_elbo() - kNegligibleNats) starts.push_back(&own);
    }
    starts.resize(std::max(starts.size(), kLeastChains), &best);
    Random seeds(options.seed);
    std::vector<PartitionChain> chains;
    chains.reserve(starts.size());
    for (const Clustering* start : starts)
      chains.emplace_back(d_.points, priors, start->q().responsibilities(), seeds());

    const MixtureSum sum = sum_over_k(session, rows, priors, best.k(), std::move(chains), options);
    const double highest = std::ranges::max(fit.bounds, {}, &Figure::value).value;
    fit.log_evidence = sum.evidence;
    fit.log_evidence.value += shift();
    if (!sum.evidence.reliable || fit.log_evidence.value < highest - kOverlap) {
      fall_back_on_bound(fit,
                         "The chains that sum over k cannot weigh all of the posterior's modes");
      return;
    }
    for (Index j = 0; j < sum.chances.size(); ++j) {
      if (sum.chances[j] < kShownChance) continue;
      fit.figures.push_back(
          {fmt::format("probability of k = {}", j + 1), sum.chances[j], sum.chance_errors[j]});
    }
  }

  void add_components(const MixtureFactors& q, Fit& fit) const {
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
    for (Index k = 0; const Component& c : all) {
      rows.add_numbers(fmt::format("p{}", k + 1), flatten(shares.row(k)));
      const double weight = c.concentration / total;
      fit.posterior.push_back({fmt::format("weight[{}]", ++k), weight,
                               std::sqrt(std::max(weight * (1 - weight), 0.0) / (total + 1))});
      // A mean is a t, which has a variance only with enough degrees of freedom.
      const double spare = c.degrees - static_cast<double>(dim) - 1;
      for (Index i = 0; spare > 0 && i < dim; ++i) {
        fit.posterior.push_back(
            {fmt::format("mean[{},{}]", k, d_.names[to_size(i)]),
             d_.centres[i] + d_.scales[i] * c.mean[i],
             d_.scales[i] * std::sqrt(c.scatter(i, i) / (spare * c.mean_weight))});
      }
    }
    fit.tables = {{"rows", with_labels(d_.labels, rows)}, {"components", Table(wide)}};
    fit.notes.emplace_back(
        "The means and sds are q's own, and understate the uncertainty where components overlap.");
  }

  MixtureData d_;
};

void read_mixture_prior(const Source& source, MixtureData& d) {
  const Index dim = d.points.rows();
  const auto size = static_cast<double>(dim);
  const bool adapts = source.formula.call.adapt_priors && !source.has("covariance_prior");
  const ClusterScale scale =
      adapts ? find_cluster_scale(d.points) : ClusterScale{.scatter = Matrix::Identity(dim, dim)};
  const double weight_prior = source.number("weight_prior", 1e-6, 1e6).value_or(1);
  const double mean_weight = source.number("mean_weight", 1e-12, 1e6).value_or(0.01 * scale.share);
  const double degrees = source.number("degrees", size, 1e6).value_or(size + 2);
  d.prior = {weight_prior, Vector::Zero(dim), mean_weight, degrees, scale.scatter};
  if (const auto mean = source.numbers("mean_prior", {dim}, -1e100, 1e100))
    d.prior.mean = (as_vector(*mean) - d.centres).cwiseQuotient(d.scales);
  const auto given = source.numbers("covariance_prior", {dim, dim * dim}, -1e200, 1e200);
  if (!given) return;
  const Matrix scatter = size_of(*given) == dim ? Matrix(as_vector(*given).asDiagonal())
                                                : Matrix(as_columns(*given, dim));
  d.prior.scatter = scatter.cwiseQuotient(d.scales * d.scales.transpose());
  d.scatter_follows_k = false;
  if (!d.prior.scatter.isApprox(d.prior.scatter.transpose()) ||
      d.prior.scatter.llt().info() != Eigen::Success) {
    source.fail("covariance_prior", "covariance_prior must be symmetric and positive definite");
  }
}

std::string describe_scatter(const MixtureData& d) {
  if (!d.scatter_follows_k) return "covariance_prior";
  return fmt::format("{} / k^{:.3g}",
                     d.prior.scatter.isIdentity() ? "the columns' variances"
                                                  : "a covariance as tight as the densest rows",
                     2 / static_cast<double>(d.points.rows()));
}

}  // namespace

Model make_mixture_model(const Source& source) {
  const std::vector<Expression>& variables = source.plain_variables();
  const Index dim = size_of(variables);
  const Index rows = size_of(source.rows.kept());
  if (dim == 0 || dim > kMostMixedColumns)
    throw InputError(
        fmt::format("a mixture takes 1 to {} columns, not {}", kMostMixedColumns, dim));
  ModelInfo info = source.describe(false);
  info.observations.fingerprint = 0;
  MixtureData d{{},
                RowMatrix(dim, rows),
                Vector(dim),
                Vector(dim),
                Component{},
                true,
                1,
                1,
                static_cast<int>(source.count("starts", 1, 1000).value_or(8)),
                source.labels()};
  for (Index i = 0; i < dim; ++i) {
    const std::vector<double> x =
        evaluate_numbers(variables[to_size(i)], source.table, source.rows);
    info.observations.fingerprint += fingerprint(x, source.rows);  // in any order
    const Moments moments =
        varying_moments(x, d.names.emplace_back(label_of(variables[to_size(i)])));
    d.centres[i] = moments.mean;
    d.scales[i] = moments.sd;
    d.points.row(i) = (as_vector(x).array() - moments.mean) / moments.sd;
  }
  if (const std::optional<Index> k = source.count("k", 1, kMostComponents)) {
    if (source.has("max_k"))
      source.fail("max_k", "give k, or max_k for it to be summed over, but not both");
    if (*k > rows)
      source.fail("k", fmt::format("there are more components ({}) than rows ({})", *k, rows));
    d.least_k = d.most_k = *k;
  } else {
    d.most_k = std::min(source.count("max_k", 2, kMostComponents).value_or(10), rows);
  }
  read_mixture_prior(source, d);
  info.priors = {fmt::format("Dirichlet({:.4g}) for the weights", d.prior.concentration),
                 fmt::format("Normal({}, covariance / {:.4g}) for each mean",
                             source.has("mean_prior") ? "mean_prior" : "the columns' means",
                             d.prior.mean_weight),
                 fmt::format("InverseWishart({:.4g}, {}) for each covariance", d.prior.degrees,
                             describe_scatter(d))};
  if (d.sums_over_k()) info.priors.push_back(fmt::format("Uniform(1 to {}) for k", d.most_k));
  return Model(std::make_shared<MixtureModel>(std::move(info), std::move(d)));
}

}  // namespace cuelbo::detail
