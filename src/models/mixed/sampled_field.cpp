// For any law: a normal from sites is the field's proposal, and weights correct it.
#include "infer/common/bounds.hpp"
#include "models/mixed/field_integral.hpp"
#include "models/mixed/layer_integrals.hpp"
#include "models/mixed/other_modes.hpp"
#include "models/mixed/sites.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

/// How far along each axis of z's posterior the sites are fitted again, in its sds.
constexpr double kAxisReach = 1.8;

class ProposedField final : public FieldIntegral {
 public:
  ProposedField(const Job& job, const MixedData& data)
      : job_(job),
        data_(data),
        field_(*data.field),
        sites_(data, job.session.backend(), first_field(data)) {}

  ScoredField::Score score(const Vector& z) override { return sites_.fit(z); }

  Findings anchor(const WeightedNormal& mode) override {
    mode_ = mode.mean;
    const double value = sites_.fit(mode_).value;
    require_finite(value, "the log density");
    Findings findings =
        doubts_of(sites_.normal, FieldPrior(data_, mode_, sites_.widths),
                  data_.law->is_concave
                      ? 0
                      : share_of_other_modes(data_, job_.session.backend(), sites_, mode_, value));
    curvature_ = sites_.curvature;
    reference_ = sites_.normal.mean;
    widths_ = sites_.widths;
    choose_lattices();
    follow_axes(mode.covariance);
    return findings;
  }

  [[nodiscard]] Sampler sampler() const override {
    return [this, normal = std::make_shared<FieldNormal>(field_),
            layers = std::make_shared<LayerIntegrals>(data_)](const Vector& z, Random& random,
                                                              Vector& u) {
      return draw(*normal, *layers, z, random, u);
    };
  }

  [[nodiscard]] double cost() const override {
    double points = 1;
    for (const Lattice& own : lattices_) points *= static_cast<double>(own.count());
    return normal_cost(field_) + pass_cost(lattices_.empty() ? 16 : points);
  }

 private:
  [[nodiscard]] double pass_cost(double points) const {
    const Grouping& leaves = field_.groupings[0];
    const Index of_row = 30 * field_.outputs + field_.x.rows() / 4;
    return points *
           static_cast<double>(field_.rows() * of_row + leaves.levels * (60 + 60 * leaves.width));
  }

  /// Fitting the sites for every draw would cost several times as much as the draw. So their sum is
  /// only rescaled, and its slopes are interpolated between ones that give the right means.
  void follow_axes(const Matrix& covariance) {
    const Index dim = mode_.size();
    const Matrix axes = kAxisReach * cholesky_of(covariance).value();
    to_axes_ = inverse_of(axes);
    const double precision = sites_.total_precision();
    slopes_ = -FieldPrior(data_, mode_, widths_).slopes(reference_);
    log_sharpness_.setZero(2 * dim);
    added_slopes_.setZero(field_.size(), 2 * dim);
    for (Index end = 0; end < 2 * dim; ++end) {
      const Vector z = mode_ + (end < dim ? 1 : -1) * axes.col(end % dim);
      job_.session.advance(1);
      if (!std::isfinite(sites_.fit(z).value)) continue;
      const double sharpness = sites_.total_precision() / precision;
      const Vector& mean = sites_.normal.mean;
      log_sharpness_[end] = std::log(sharpness);
      added_slopes_.col(end) = field_.times(curvature_, mean - reference_) -
                               FieldPrior(data_, z, widths_).slopes(mean) / sharpness - slopes_;
    }
  }

  /// From the leaves up, each layer doubles its points while that shortens the whole job.
  void choose_lattices() {
    constexpr double kMostCost = 4e8;
    lattices_.clear();
    double points = 1;
    for (Index layer = 0; layer < field_.layers; ++layer) {
      const Index dim = field_.groupings[to_size(layer)].width;
      // Where a group's posterior can have two modes, only many points with heavy tails find both.
      const bool may_split = !data_.law->is_concave && layer == 0;
      Lattice best(dim, 1, Lattice::Tails::normal);
      double least = kernels::kInfinity;
      for (Index count = may_split    ? 32
                         : layer == 0 ? 16
                                      : 1;
           count <= 1024; count *= count == 1 ? 4 : 2) {
        const double cost = normal_cost(field_) + pass_cost(points * static_cast<double>(count));
        // Even with no variance of its own, it would not repay its cost.
        if (std::isfinite(least) && (std::log(cost) >= least || cost > kMostCost)) break;
        for (const Lattice::Tails tails : {Lattice::Tails::heavy, Lattice::Tails::normal}) {
          if (tails == Lattice::Tails::heavy ? count < 8 || dim > 8 : may_split && dim <= 8)
            continue;
          const Lattice own(dim, count, tails);
          const double burden = std::log(cost) + log_inefficiency(variance_with(own));
          if (!(burden < least)) continue;
          least = burden;
          best = own;
        }
      }
      points *= static_cast<double>(best.count());
      lattices_.push_back(best);
    }
  }

  /// How many times as many draws a variance in the log weights takes. It allows for a variance
  /// that is larger away from the mode, and for that of z's own weights.
  static double log_inefficiency(double variance) {
    constexpr double kOwn = 0.3;
    const double total = 3 * variance + kOwn;
    return total + std::log(std::expm1(-total) / std::expm1(-kOwn)) - kOwn;
  }

  /// Of the sum of the next layer's logs, at the mode.
  double variance_with(const Lattice& lattice) {
    const Index layer = size_of(lattices_);
    const Index repeats = std::clamp<Index>(4096 / field_.groupings[to_size(layer)].levels, 4, 64);
    std::vector<Lattice> tried = lattices_;
    tried.push_back(lattice);
    const FieldPrior prior(data_, mode_, widths_);
    Matrix logs(field_.groupings[to_size(layer)].levels, repeats);
    job_.session.backend().side_by_side(repeats, [&](Index repeat) {
      Random random(job_.options.seed, Purpose::adapt, repeat);
      Vector deviations = Vector::Zero(field_.size());
      Vector chosen;
      logs.col(repeat) = LayerIntegrals(data_).integrate(
          {sites_.normal, prior, mode_.head(data_.law->nuisances()), tried, random, deviations},
          layer, chosen);
    });
    job_.session.advance(1);
    return (logs.colwise() - logs.rowwise().mean()).squaredNorm() /
           static_cast<double>(repeats - 1);
  }

  double draw(FieldNormal& normal, LayerIntegrals& layers, const Vector& z, Random& random,
              Vector& u) const {
    constexpr double kFarthestShare = 2;
    const Vector along = to_axes_ * (z - mode_);
    Vector shares(2 * along.size());
    shares << along, -along;
    shares = shares.cwiseMax(0).cwiseMin(kFarthestShare);
    const FieldPrior prior(data_, z, widths_);
    if (!normal.fit(prior, reference_, slopes_ + added_slopes_ * shares, curvature_,
                    std::exp(log_sharpness_.dot(shares))))
      return -kernels::kInfinity;

    Vector deviations = Vector::Zero(field_.size());
    const FieldNormal::Drawn trunk = normal.draw(field_.trunk, field_.trunk, random, deviations);
    u = normal.mean + deviations;
    const double weight = prior.log_density(u, field_.layers) + prior.correction(u) -
                          (normal.log_peak(field_.trunk) - trunk.half_square + trunk.excess);
    const Vector nuisances = z.head(data_.law->nuisances());
    if (field_.layers == 0) return weight + layers.sum_rows(u, nuisances);
    Vector chosen;
    const Vector logs = layers.integrate({normal, prior, nuisances, lattices_, random, deviations},
                                         field_.layers - 1, chosen);
    u.head(field_.trunk) += chosen;
    return weight + logs.sum();
  }

  const Job& job_;
  const MixedData& data_;
  const EffectsField& field_;
  Sites sites_;
  // The sites' sum at the mode of z,
  Vector mode_;
  Vector widths_;
  Vector reference_;
  Vector slopes_;
  Vector curvature_;
  // and how it differs at each end of each axis.
  Matrix to_axes_;
  Vector log_sharpness_;
  Matrix added_slopes_;
  std::vector<Lattice> lattices_;
};

}  // namespace

std::unique_ptr<FieldIntegral> sample_field(const Job& job, const MixedData& data) {
  return std::make_unique<ProposedField>(job, data);
}

}  // namespace cuelbo::detail
