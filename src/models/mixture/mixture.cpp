// mixture(a + b, k=2): its options, its data and its priors.
#include <fmt/format.h>

#include <Eigen/Cholesky>

#include "models/common/source.hpp"
#include "models/mixture/mixture_prior.hpp"
#include "models/mixture/mixture_q.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostComponents = 256;
constexpr Index kMostMixedColumns = 128;

class MixtureModel final : public Target, public Conjugate {
 public:
  MixtureModel(ModelInfo info, MixtureData data) : Target(std::move(info)), d_(std::move(data)) {}

  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kUpdates = 50;
    constexpr Index kTypicalK = 5;
    const Index k = std::clamp(kTypicalK, d_.least_k, d_.most_k);
    const auto of_row = static_cast<double>(k * (2 * count_features(d_.points.rows()) + 30));
    const double passes = kUpdates * d_.starts * static_cast<double>(k - d_.least_k + 1);
    const Workload pass{.operations = of_row * static_cast<double>(d_.points.cols()),
                        .span = of_row,
                        .bytes = 8 * static_cast<double>(d_.points.size()),
                        .in_double = true};
    // The evidence's thousands of draws go many to a pass.
    return pass.times(passes + 4096, passes + 100);
  }

  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return factorise_mixture(job, d_);
  }

 private:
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
  if (d.prior.scatter.diagonal().cwiseAbs().minCoeff() < 1e-200)
    source.fail(
        "covariance_prior",
        "covariance_prior must be positive definite, and not vanish beside the columns' variances");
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
  MixtureData d;
  d.points.resize(dim, rows);
  d.centres = d.scales = Vector::Zero(dim);
  d.starts = static_cast<int>(source.count("starts", 1, 1000).value_or(8));
  d.labels = source.labels();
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
