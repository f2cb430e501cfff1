#include "infer/evidence/defensive_mixture.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <boost/random/chi_squared_distribution.hpp>

#include "families/base.hpp"

namespace cuelbo::detail {
namespace {

constexpr double kShareOfQ = 0.6;
constexpr double kShareOfT = 0.22;
constexpr double kShareOfFreed = 0.14;
constexpr double kShareOfWide = 1 - kShareOfQ - kShareOfT - kShareOfFreed;
constexpr Index kSafeDegrees = 3;

Eigen::ArrayXd log_safe_density(const Eigen::ArrayXd& squares, Index dim) {
  return -0.5 * static_cast<double>(kSafeDegrees + dim) * (squares / kSafeDegrees).log1p() -
         base_log_normaliser(dim, kSafeDegrees);
}

Vector log_column_sums(const Matrix& logs) {
  return Vector::NullaryExpr(logs.cols(), [&](Index i) { return log_sum_exp(logs.col(i)); });
}

/// Cuts the heaviest normal in two across its longest axis, keeping its mean and covariance.
void split_heaviest(std::vector<WeightedNormal>& normals) {
  WeightedNormal& whole = *std::ranges::max_element(normals, {}, &WeightedNormal::weight);
  const Eigen::SelfAdjointEigenSolver<Matrix> axes(whole.covariance);
  const Vector step =
      0.7 * std::sqrt(axes.eigenvalues().tail(1)[0]) * axes.eigenvectors().rightCols(1);
  whole.weight /= 2;
  whole.covariance -= step * step.transpose();
  WeightedNormal half = whole;
  half.mean -= step;
  whole.mean += step;
  normals.push_back(std::move(half));
}

}  // namespace

DefensiveMixture::DefensiveMixture(std::vector<WeightedNormal> normals, PriorReach reach)
    : normals_(std::move(normals)), reach_(std::move(reach)) {
  // No mode is starved of draws for a poor first guess at its mass.
  constexpr double kLeastShare = 0.02;
  const auto total = [this] {
    double sum = 0;
    for (const WeightedNormal& normal : normals_) sum += normal.weight;
    return sum;
  };
  const double least = kLeastShare * total();
  for (WeightedNormal& normal : normals_) normal.weight = std::max(normal.weight, least);
  const double sum = total();
  for (WeightedNormal& normal : normals_) {
    normal.weight /= sum;
    roots_.emplace_back(normal.covariance.llt().matrixL());
  }
}

DefensiveMixture DefensiveMixture::about(std::vector<WeightedNormal> normals) {
  PriorReach reach{.centres = normals[0].mean, .scales = Vector::Zero(normals[0].mean.size())};
  for (const WeightedNormal& normal : normals) {
    reach.scales = reach.scales.cwiseMax(3 * normal.covariance.diagonal().cwiseSqrt() +
                                         (normal.mean - reach.centres).cwiseAbs());
  }
  return {std::move(normals), std::move(reach)};
}

double DefensiveMixture::cost() const {
  return static_cast<double>((size_of(normals_) + 3) * (2000 + dim() * (600 + 8 * dim())));
}

Matrix DefensiveMixture::draw(Index count, Random& random, std::vector<Index>* of_q) const {
  Matrix points(dim(), count);
  for (Index i = 0; i < count; ++i) {
    const Draw own = draw_one(random);
    points.col(i) = own.z;
    if (own.of_q && of_q != nullptr) of_q->push_back(i);
  }
  return points;
}

DefensiveMixture::Draw DefensiveMixture::draw_one(Random& random) const {
  Vector noise = Vector::NullaryExpr(roots_[0].rows(), [&] { return random.normal(); });
  const double part = random.uniform();
  const double stretch = std::sqrt(
      kSafeDegrees / boost::random::chi_squared_distribution<double>(kSafeDegrees)(random));
  if (part >= 1 - kShareOfWide)
    return {.z = normals_[0].mean + stretch * reach_.scales.cwiseProduct(noise)};
  std::size_t i = 0;
  for (double left = random.uniform(); i + 1 < normals_.size() && left >= normals_[i].weight; ++i)
    left -= normals_[i].weight;
  if (part >= kShareOfQ && part < kShareOfQ + kShareOfT) noise *= stretch;
  Vector z = normals_[i].mean + roots_[i] * noise;
  if (part >= kShareOfQ + kShareOfT) {
    const auto j = static_cast<Index>(random.uniform() * static_cast<double>(z.size()));
    z[j] = reach_.centres[j] + reach_.scales[j] * stretch * random.normal();
  }
  return {.z = std::move(z), .of_q = part < kShareOfQ};
}

// A normal's density without a coordinate is its whole density over that one's conditional.
Vector DefensiveMixture::log_density_of_freed(const Matrix& points) const {
  const Index dim = points.rows();
  Matrix logs(size_of(normals_) * dim, points.cols());
  for (std::size_t i = 0; i < normals_.size(); ++i) {
    const auto root = roots_[i].triangularView<Eigen::Lower>();
    const Matrix whitened = root.solve(points.colwise() - normals_[i].mean);
    const Eigen::ArrayXd squares = whitened.colwise().squaredNorm().transpose();
    Matrix axes = root.solve(Matrix::Identity(dim, dim));
    const Vector lengths = axes.colwise().norm();
    axes.colwise().normalize();
    const Matrix along = axes.transpose() * whitened;
    const double constant = std::log(normals_[i].weight) -
                            roots_[i].diagonal().array().log().sum() -
                            kernels::kHalfLogTwoPi * static_cast<double>(dim - 1);
    for (Index j = 0; j < dim; ++j) {
      Eigen::ArrayXd across = squares - along.row(j).transpose().array().square();
      for (Index k = 0; k < points.cols(); ++k) {
        // Far from the normal, that difference has lost its digits.
        if (squares[k] > 1e8)
          across[k] = (whitened.col(k) - along(j, k) * axes.col(j)).squaredNorm();
      }
      const Eigen::ArrayXd scores =
          (points.row(j).transpose().array() - reach_.centres[j]) / reach_.scales[j];
      logs.row(static_cast<Index>(i) * dim + j) = constant - across / 2 +
                                                  log_safe_density(scores.square(), 1) -
                                                  std::log(lengths[j] * reach_.scales[j]);
    }
  }
  return log_column_sums(logs).array() - std::log(dim);
}

Matrix DefensiveMixture::log_terms(const Matrix& points, bool heavy) const {
  const Index dim = points.rows();
  Matrix logs(size_of(normals_), points.cols());
  for (std::size_t i = 0; i < normals_.size(); ++i) {
    Matrix whitened = points.colwise() - normals_[i].mean;
    roots_[i].triangularView<Eigen::Lower>().solveInPlace(whitened);
    Eigen::ArrayXd own = whitened.colwise().squaredNorm().transpose();
    if (heavy) {
      own = log_safe_density(own, dim);
    } else {
      own = -0.5 * own - kernels::kHalfLogTwoPi * static_cast<double>(dim);
    }
    logs.row(static_cast<Index>(i)) =
        own + std::log(normals_[i].weight) - roots_[i].diagonal().array().log().sum();
  }
  return logs;
}

Vector DefensiveMixture::log_q(const Matrix& points) const {
  return log_column_sums(log_terms(points, false));
}

Vector DefensiveMixture::log_density(const Matrix& points) const {
  const Matrix scores =
      reach_.scales.cwiseInverse().asDiagonal() * (points.colwise() - normals_[0].mean);
  Matrix parts(4, points.cols());
  parts.row(0) = log_q(points).array() + std::log(kShareOfQ);
  parts.row(1) = log_column_sums(log_terms(points, true)).array() + std::log(kShareOfT);
  parts.row(2) = log_density_of_freed(points).array() + std::log(kShareOfFreed);
  parts.row(3) = log_safe_density(scores.colwise().squaredNorm().transpose(), points.rows()) +
                 std::log(kShareOfWide) - reach_.scales.array().log().sum();
  return log_column_sums(parts);
}

DefensiveMixture DefensiveMixture::adapted(const Matrix& points, const Vector& log_weights) const {
  constexpr std::size_t kMostNormals = 6;
  constexpr double kDrawsPerNumber = 5;
  constexpr int kSteps = 8;
  const auto dim = static_cast<double>(points.rows());
  const auto exponential = [](double l) { return std::exp(l); };
  Vector weights = normalise_logs(log_weights);
  // Truncated, so that one lucky draw does not take over (Ionides 2008).
  weights = weights.cwiseMin(1 / std::sqrt(weights.size()));
  weights *= weights.sum() / weights.squaredNorm();  // each now counts as so many draws
  std::vector<WeightedNormal> before = normals_;
  if (before.size() < kMostNormals && weights.sum() > kDrawsPerNumber *
                                                          static_cast<double>(before.size() + 1) *
                                                          dim * (dim + 3) / 2)
    split_heaviest(before);

  // The old normals count as a few draws, which keeps every covariance positive definite.
  const double kept = dim + 2;
  DefensiveMixture next(before, reach_);
  for (int step = 0; step < kSteps; ++step) {
    const Matrix logs = next.log_terms(points, false);
    const Matrix shares =
        (logs.rowwise() - log_column_sums(logs).transpose()).unaryExpr(exponential);
    std::vector<WeightedNormal> moved = before;
    for (Index i = 0; WeightedNormal& normal : moved) {
      const Vector own = shares.row(i++).transpose().cwiseProduct(weights);
      normal.weight = own.sum() + normal.weight;
      normal.mean = (points * own + normal.mean) / (own.sum() + 1);
      const Matrix deviations = points.colwise() - normal.mean;
      normal.covariance =
          (deviations * own.asDiagonal() * deviations.transpose() + kept * normal.covariance) /
          (own.sum() + kept);
    }
    next = DefensiveMixture(std::move(moved), reach_);
  }
  return next;
}

}  // namespace cuelbo::detail
