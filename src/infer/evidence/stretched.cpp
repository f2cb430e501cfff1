#include "infer/evidence/stretched.hpp"

#include <Eigen/Cholesky>
#include <boost/math/special_functions/gamma.hpp>

#include "estimate/importance.hpp"

namespace cuelbo::detail {
namespace {

/// Independent randomisations of the points, whose spread gives the errors.
constexpr Index kScrambles = 16;
constexpr int kPointBits = 10;
constexpr Index kMostDraws = 2 * kScrambles << kPointBits;
constexpr Index kChunkDraws = 512;
/// The efficiency at which weights count as even. A normal posterior has about 0.85.
constexpr double kEvenWeights = 0.7;

struct StretchedDraws {
  Matrix points;
  Eigen::ArrayXd log_joints;
  Eigen::ArrayXd log_proposal;
  Eigen::ArrayXd log_normal;      ///< Under the normal that is stretched,
  Eigen::ArrayXd normal_weights;  ///< and its ratio to the proposal, whose mean is 1.
};

Eigen::ArrayXd twice(const Eigen::ArrayXd& half) {
  Eigen::ArrayXd both(2 * half.size());
  both << half, half;
  return both;
}

/// The proposal's tails fall as a t's with this many. Heavy ones cost more in more dimensions.
double degrees_for(Index dim) { return static_cast<double>(dim + 3); }

/// For noise of these squared lengths.
template <class T>
T log_stretch_of(const T& squares, Index dim) {
  return (squares - static_cast<double>(dim - 1)) / (2 * degrees_for(dim));
}

double reach_of(Index draws, Index dim) {
  constexpr double kFewDraws = 8;
  const double square =
      2 * boost::math::gamma_q_inv(
              static_cast<double>(dim) / 2, kFewDraws / static_cast<double>(draws),
              boost::math::policies::make_policy(boost::math::policies::promote_double<false>()));
  return std::sqrt(square) * std::exp(log_stretch_of(square, dim));
}

/// From an elliptical form of Tukey's h distribution about `shape`. The second half mirrors the
/// first, and consecutive draws belong to the source's scrambles in turn.
StretchedDraws draw_stretched(Session& session, LogDensity& density, const Normal& shape,
                              kernels::NoiseSource source, Index first_pair, Index pairs) {
  const Backend::InDouble precision(session.backend());
  const Index dim = shape.dim();
  source.directions = session.sobol_directions(dim);
  Workspace& workspace = session.workspace();
  workspace.reset();
  const kernels::Batch batch = workspace.batch(dim, pairs);
  session.backend().run(kernels::DrawNoise{{pairs, dim}, source, first_pair, batch});
  const std::vector<double> rows = workspace.fetch(batch.values.as<double>(), dim * batch.stride);
  const auto noise = as_columns(rows, batch.stride).topRows(pairs);

  const auto d = static_cast<double>(dim);
  const double degrees = degrees_for(dim);
  const Eigen::ArrayXd squares = noise.cwiseAbs2().rowwise().sum();
  const Eigen::ArrayXd log_stretch = log_stretch_of(squares, dim);
  const Eigen::ArrayXd stretch = log_stretch.exp();
  const double constant = kernels::kHalfLogTwoPi * d + shape.factor.diagonal().array().log().sum();
  const Matrix steps = stretch.matrix().asDiagonal() * noise.lazyProduct(shape.factor.transpose());
  const Eigen::ArrayXd log_proposal =
      -squares / 2 - d * log_stretch - (1 + squares / degrees).log() - constant;
  const Eigen::ArrayXd log_normal = -squares * stretch.square() / 2 - constant;
  const Eigen::ArrayXd normal_weights = (log_normal - log_proposal).exp();

  StretchedDraws own{.points = Matrix(dim, 2 * pairs),
                     .log_joints = {},
                     .log_proposal = twice(log_proposal),
                     .log_normal = twice(log_normal),
                     .normal_weights = twice(normal_weights)};
  for (Index j = 0; j < dim; ++j) {
    own.points.row(j).head(pairs) = shape.mean[j] + steps.col(j).array();
    own.points.row(j).tail(pairs) = shape.mean[j] - steps.col(j).array();
  }
  own.log_joints = density.with_faults(own.points);
  return own;
}

kernels::NoiseSource sobol_source(std::uint64_t seed, std::uint32_t stream, Index scrambles) {
  return {.kind = kernels::NoiseKind::sobol,
          .seed = seed,
          .stream = stream,
          .group_size = scrambles,
          .points = Index{1} << kPointBits,
          .point_bits = kPointBits};
}

/// Moves the shape to the posterior's moments. Returns the first and last pilots' efficiencies.
std::optional<std::pair<double, double>> adapt_stretched(const Job& job, LogDensity& density,
                                                         Normal& shape) {
  constexpr int kMostRounds = 4;
  const Index dim = shape.dim();
  const Index count = dim <= 4 ? 256 : 512;
  double first = 0;
  double efficiency = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    const Index draws = round == 0 ? count : 2 * count;
    const StretchedDraws pilot = draw_stretched(
        job.session, density, shape,
        sobol_source(job.options.seed, stream_for(Purpose::adapt, round), 1), 0, draws / 2);
    if (!pilot.log_joints.allFinite()) return {};
    const Eigen::ArrayXd logs = pilot.log_joints - pilot.log_proposal;
    const Vector weights = (logs - log_sum_exp(logs.matrix())).exp();
    const double worth = 1 / weights.squaredNorm();
    efficiency = worth / static_cast<double>(draws);

    // Few effective draws would give a noisy covariance, so the old one counts as a few more.
    const double share = worth / (worth + static_cast<double>(dim * dim));
    const Vector mean = pilot.points * weights;
    const Matrix apart = (pilot.points.colwise() - mean) * weights.cwiseSqrt().asDiagonal();
    const Eigen::LLT<Matrix> root(share * apart * apart.transpose() +
                                  (1 - share) * shape.factor * shape.factor.transpose());
    if (root.info() != Eigen::Success) return {};
    shape = {shape.mean + share * (mean - shape.mean), root.matrixL()};
    if (round == 0) first = efficiency;
    if (efficiency > (round == 0 ? kEvenWeights : 0.5)) break;
  }
  return std::pair(first, efficiency);
}

/// Of a ratio of sums, given each scramble's part of both.
double error_of_ratio(const Eigen::ArrayXd& above, const Eigen::ArrayXd& below) {
  const Eigen::ArrayXd apart = (above - below * (above.sum() / below.sum())) / below.mean();
  return std::sqrt(apart.square().sum() / (kScrambles * (kScrambles - 1)));
}

/// Sums over the final draws, with weights relative to `origin`.
class StretchedSums {
 public:
  explicit StretchedSums(const Model& model) : model_(model) {}

  [[nodiscard]] const std::vector<double>& log_weights() const { return log_weights_; }

  void add(const StretchedDraws& draws) {
    const Eigen::ArrayXd logs = draws.log_joints - draws.log_proposal;
    if (log_weights_.empty()) origin_ = logs.maxCoeff();
    log_weights_.insert(log_weights_.end(), logs.begin(), logs.end());
    highest_ = std::max(highest_, draws.log_joints.maxCoeff());
    const Eigen::ArrayXd weights = (logs - origin_).exp();
    const Eigen::ArrayXd& of_normal = draws.normal_weights;
    cross_ += (weights * (of_normal - 1)).sum();
    normal_squares_ += (of_normal - 1).square().sum();
    const auto add_by_scramble = [](Eigen::ArrayXd& sums, const Eigen::ArrayXd& terms) {
      for (Index i = 0; i < terms.size(); i += kScrambles) sums += terms.segment(i, kScrambles);
    };
    add_by_scramble(weights_, weights);
    add_by_scramble(normal_weights_, of_normal);
    add_by_scramble(elbos_, of_normal * (draws.log_joints - draws.log_normal - origin_));
    add_values(draws.points, weights.matrix());
  }

  /// Sixteen scrambles can agree by chance, and none sees mass that is rarer than one draw.
  [[nodiscard]] double error() const {
    constexpr double kFewScrambles = 1.1;
    const Eigen::ArrayXd means = controlled_means();
    return std::hypot(
        kFewScrambles * error_of_ratio(means, Eigen::ArrayXd::Ones(kScrambles)) / means.mean(),
        1 / count());
  }

  [[nodiscard]] StretchedIntegral result(Evidence evidence) const {
    evidence.value = origin_ + std::log(controlled_means().mean());
    evidence.standard_error = error();
    StretchedIntegral all{.evidence = kernels::allow_for_rounding(evidence),
                          .elbo = origin_ + elbos_.sum() / normal_weights_.sum(),
                          .elbo_error = error_of_ratio(elbos_, normal_weights_),
                          .highest = highest_};
    std::vector<std::string> names = model_.reported();
    for (Index j = 0; j < centre_.size(); ++j) {
      const double mean = values_[j] / total_;
      const double sd = std::sqrt(std::max(squares_[j] / total_ - mean * mean, 0.0));
      if (std::isfinite(mean + sd))
        all.posterior.push_back({std::move(names[to_size(j)]), centre_[j] + mean, sd});
    }
    return all;
  }

 private:
  [[nodiscard]] double count() const { return static_cast<double>(log_weights_.size()); }

  /// The normal's weights are a control variate, so the stretch itself adds no error.
  [[nodiscard]] Eigen::ArrayXd controlled_means() const {
    const double each = count() / kScrambles;
    const Eigen::ArrayXd controls = normal_weights_ / each - 1;
    const double slope = (cross_ - weights_.sum() * controls.mean()) / normal_squares_;
    return weights_ / each - slope * controls;
  }

  void add_values(const Matrix& points, const Vector& weights) {
    const std::vector<double> values =
        model_.target()->constrain({points.data(), to_size(points.size())}, {});
    const auto columns = as_columns(values, size_of(values) / points.cols());
    if (centre_.size() == 0) {
      centre_ = columns * weights / weights.sum();
      values_ = squares_ = Vector::Zero(centre_.size());
    }
    const Matrix apart = columns.colwise() - centre_;
    values_ += apart * weights;
    squares_ += Matrix(apart.cwiseAbs2()) * weights;
    total_ += weights.sum();
  }

  const Model& model_;
  std::vector<double> log_weights_;
  double origin_ = 0;
  double highest_ = -kernels::kInfinity;
  Eigen::ArrayXd weights_ = Eigen::ArrayXd::Zero(kScrambles);
  Eigen::ArrayXd normal_weights_ = weights_;
  Eigen::ArrayXd elbos_ = weights_;
  double cross_ = 0;
  double normal_squares_ = 0;
  Vector centre_;
  Vector values_;
  Vector squares_;
  double total_ = 0;
};

}  // namespace

std::optional<StretchedIntegral> integrate_stretched(const Job& job, LogDensity& density,
                                                     Normal shape) {
  constexpr double kHopeless = 0.1;
  const auto efficiencies = adapt_stretched(job, density, shape);
  if (!efficiencies || efficiencies->second < kHopeless) return {};

  const double target = job.options.target_error;
  const kernels::NoiseSource source =
      sobol_source(job.options.seed, stream_for(Purpose::evidence), kScrambles);
  StretchedSums sums(job.model);
  // Uneven weights need more draws to show their tail, whatever the target.
  Index wanted = efficiencies->first < kEvenWeights ? 4096 : target < 0.01 ? 1024 : kChunkDraws;
  for (Index made = 0; made < wanted; made += kChunkDraws) {
    const StretchedDraws draws =
        draw_stretched(job.session, density, shape, source, made / 2, kChunkDraws / 2);
    if (!draws.log_joints.allFinite()) return {};
    sums.add(draws);
    if (made + kChunkDraws == wanted && sums.error() > target)
      wanted = std::min(2 * wanted, kMostDraws);
  }
  Workspace& workspace = job.session.workspace();
  workspace.reset();
  const double* log_weights = workspace.copy_of<double>(sums.log_weights());
  StretchedIntegral integral =
      sums.result(summarise_weights(workspace, log_weights, wanted).evidence);
  integral.reach = reach_of(wanted, shape.dim());
  integral.shape = std::move(shape);
  return integral;
}

}  // namespace cuelbo::detail
