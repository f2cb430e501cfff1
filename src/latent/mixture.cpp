// mixture(a + b, k=2): its options, the choice of k, and its results. It works on standardised
// columns, and adds their Jacobian.
#include <fmt/format.h>

#include <Eigen/Cholesky>

#include "fit/report.hpp"
#include "latent/mixture_factors.hpp"
#include "latent/source.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostComponents = 256;
constexpr Index kMostMixedColumns = 128;
/// The sum over relabellings takes 2^k steps for each draw.
constexpr Index kMostRelabelled = 12;
/// In expected rows.
constexpr double kEmpty = 0.5;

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
  /// The posterior has a copy of q's mode for each order of the components. Empty ones are alike.
  [[nodiscard]] double relabelled_elbo() const {
    return ascent.elbo() + kernels::log_gamma(static_cast<double>(k() + 1)) -
           kernels::log_gamma(static_cast<double>(empty() + 1));
  }
};

class MixtureModel final : public OwnForm {
 public:
  MixtureModel(ModelInfo info, MixtureData data) : OwnForm(std::move(info)), d_(std::move(data)) {}

  [[nodiscard]] std::vector<double> initial_tuned() const override {
    return std::vector<double>(info().tuned.size(), 1);
  }

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    refuse_choices_of_q(model, options);
    const Backend::InDouble precision(session.backend());
    MixtureRows rows(session, d_.points);
    std::vector<Figure> bounds;
    Clustering best = choose_k(session, rows, options, bounds);
    best.q().sort();
    for (double& elbo : best.ascent.trace) elbo += d_.log_jacobian();
    Fit fit = best.ascent.to_fit(model);
    fit.bounds = std::move(bounds);
    if (!info().tuned.empty()) fit.tuned = {static_cast<double>(best.k())};
    add_common_warnings(fit);
    if (d_.least_k < d_.most_k && best.k() == d_.most_k)
      fit.warnings.emplace_back("The best k is the largest that was tried; raise max_k.");
    session.begin("estimating the evidence");
    add_evidence(session, best, options, fit);
    add_components(best.q(), fit);
    return fit;
  }

 private:
  /// Stops after three values of k that gain nothing.
  Clustering choose_k(Session& session, MixtureRows& rows, const FitOptions& options,
                      std::vector<Figure>& bounds) const {
    Clustering best;
    for (Index k = d_.least_k; k <= d_.most_k && (k == d_.least_k || k <= best.k() + 3); ++k) {
      Clustering own{std::make_unique<Component>(d_.prior_for(k)), {}};
      own.ascent = ascend(session, {k == 1 ? 1 : d_.starts, {1e-3, 1e-6}, {1e-10, 1e-12}}, options,
                          [&](int /*start*/, Random& random) {
                            return std::make_unique<MixtureFactors>(rows, *own.prior, k, random);
                          });
      bounds.push_back(
          {fmt::format("k = {}, with relabellings", k), own.relabelled_elbo() + d_.log_jacobian()});
      if (k == d_.least_k || (own.empty() == 0 && own.relabelled_elbo() > best.relabelled_elbo()))
        best = std::move(own);
    }
    return best;
  }

  void add_evidence(Session& session, const Clustering& best, const FitOptions& options,
                    Fit& fit) const {
    const Index k = best.k();
    const double top = best.ascent.elbo() - d_.log_jacobian();
    const std::vector<double> own = best.q().landmarks();
    const bool rivalled = std::ranges::any_of(best.ascent.rivals, [&](const Rival& rival) {
      constexpr double kApart = 0.2;  // in the columns' sds
      return top - rival.elbo < 4 &&
             (top - rival.elbo > 0.5 + 1e-4 * std::abs(top) ||
              (as_vector(rival.landmarks) - as_vector(own)).cwiseAbs().maxCoeff() > kApart);
    });
    const char* doubt =
        k > kMostRelabelled ? "Relabellings are counted only up to k = 12"
        : best.empty() > 0
            ? "The posterior can fill an empty component in ways that q does not cover"
        : rivalled ? "Another start found a different mode that is nearly as good"
                   : nullptr;
    const Index dim = d_.points.rows();
    const Index of_rows = d_.points.cols() * (dim * dim / 2 + 30);
    const double cost =
        static_cast<double>(k) * (static_cast<double>(of_rows) + 2e4 + std::pow(dim, 3));
    Random random(~options.seed);
    const auto draw = [&](Index count) {
      return flatten(as_vector(best.q().draw_weights(count, k <= kMostRelabelled, random)).array() +
                     d_.log_jacobian());
    };
    const Estimate summed =
        report_weights(session, fit, draw, Budget(cost, options), options.k, doubt == nullptr);
    fit.bounds.push_back({"labels summed out", summed.value, summed.standard_error});
    if (doubt != nullptr) fall_back_on_bound(fit, doubt);
    fall_back_if_unreliable(fit);
    fit.notes.emplace_back(
        "The ELBO is for one labelling of the components. Its relabellings add log k!, less log e! "
        "for e empty ones, and the other bounds and the evidence count them.");
    if (best.empty() > 0)
      fit.notes.push_back(
          fmt::format("Empty components, which keep their prior: {} of {}.", best.empty(), k));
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
  d.prior = {source.number("weight_prior", 1e-6, 1e6).value_or(1), Vector::Zero(dim),
             source.number("mean_weight", 1e-12, 1e6).value_or(0.01),
             source.number("degrees", size, 1e6).value_or(size + 2), Matrix::Identity(dim, dim)};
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
                {},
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
      source.fail("max_k", "give k, or max_k for it to be chosen, but not both");
    if (*k > rows)
      source.fail("k", fmt::format("there are more components ({}) than rows ({})", *k, rows));
    d.least_k = d.most_k = *k;
  } else {
    d.most_k = std::min(source.count("max_k", 2, kMostComponents).value_or(10), rows);
    info.tuned = {{"k", "", true}};
  }
  read_mixture_prior(source, d);
  info.priors = {fmt::format("Dirichlet({:.4g}) for the weights", d.prior.concentration),
                 fmt::format("Normal({}, covariance / {:.4g}) for each mean",
                             source.has("mean_prior") ? "mean_prior" : "the columns' means",
                             d.prior.mean_weight),
                 fmt::format("InverseWishart({:.4g}, {}) for each covariance", d.prior.degrees,
                             d.scatter_follows_k ? fmt::format("the columns' variances / k^{:.3g}",
                                                               2 / static_cast<double>(dim))
                                                 : "covariance_prior")};
  return Model(std::make_shared<MixtureModel>(std::move(info), std::move(d)));
}

}  // namespace cuelbo::detail
