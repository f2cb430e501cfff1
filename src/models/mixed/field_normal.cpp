#include "models/mixed/field_normal.hpp"

#include "families/base.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

bool is_normal_form(const NamedDensity& prior) {
  return prior.density.form == kernels::PriorDensity::Form::normal;
}

/// The sum over a grouping's blocks of their second moments.
Matrix second_moments(const EffectsField& field, const Grouping& grouping, const Vector& mean,
                      const Vector& covariance) {
  Matrix sums = Matrix::Zero(grouping.width, grouping.width);
  for (const int first : grouping.firsts) {
    for (Index j = 0; j < grouping.width; ++j) {
      for (Index i = j; i < grouping.width; ++i)
        sums(j, i) = sums(i, j) +=
            mean[first + i] * mean[first + j] + covariance[field.cell(first, i, j)];
    }
  }
  return sums;
}

}  // namespace

BlockPrior::BlockPrior(const MixedData& data, const Grouping& grouping, const double* z) {
  Matrix root = Matrix::Zero(grouping.width, grouping.width);
  for (Index output = 0, next = 0; output < data.field->outputs; ++output) {
    for (const std::size_t t : grouping.terms) {
      const EffectTerm& term = data.layout.terms[t];
      root.block(next, next, term.width, term.width) = term.root(z, output);
      next += term.width;
    }
  }
  const bool is_diagonal = root.isDiagonal(0);
  whitener = is_diagonal ? Matrix(root.diagonal().cwiseInverse().asDiagonal()) : inverse_of(root);
  precision =
      is_diagonal ? whitener.cwiseAbs2() : Matrix(whitener.transpose().lazyProduct(whitener));
  constant = -(root.diagonal().array().log() + kernels::kHalfLogTwoPi).sum();
}

double BlockPrior::log_density(const double* block) const {
  double squares = 0;
  for (Index i = 0; i < whitener.rows(); ++i) {
    double score = 0;
    for (Index j = 0; j <= i; ++j) score += whitener(i, j) * block[j];
    squares += score * score;
  }
  return constant - squares / 2;
}

FieldPrior::FieldPrior(const MixedData& data, const Vector& z, Vector widths)
    : data_(&data), z_(z), widths_(std::move(widths)), centres_(widths_.size()) {
  for (const Grouping& own : data.field->groupings) {
    if (!own.terms.empty()) blocks.emplace_back(data, own, z.data());
  }
  const Index coefficients = data.layout.coefficients;
  constant_ = -data.log_order - (widths_.array().log() + kernels::kHalfLogTwoPi).sum();
  double above_first = 0;
  for (Index j = 0; j < data.layout.dim; ++j) {
    const kernels::PriorDensity& prior = data.priors[to_size(j)].density;
    if (j >= widths_.size()) {
      constant_ += prior.at(z[j - coefficients]).value;
      continue;
    }
    if (j >= coefficients) {
      above_first += std::exp(z[j - coefficients]);
      constant_ += z[j - coefficients];
    }
    centres_[j] = prior.location - above_first;
  }
}

Vector FieldPrior::first_widths(const MixedData& data) {
  return Vector::NullaryExpr(data.layout.coefficients + data.law->gaps(), [&](Index j) {
    const NamedDensity& own = data.priors[to_size(j)];
    return is_normal_form(own)
               ? 1 / own.density.rate
               : 100 / own.density.rate + std::abs(data.start[j] - own.density.location);
  });
}

Index FieldPrior::entry_of(Index j) const {
  return data_->field->fixed().firsts[0] + std::min(j, data_->layout.coefficients - 1);
}

double FieldPrior::log_density(const Vector& u, Index first_grouping) const {
  double total = constant_;
  for (Index j = 0; j < widths_.size(); ++j) total -= std::pow(distance(u, j) / widths_[j], 2) / 2;
  for (std::size_t g = to_size(first_grouping); g < blocks.size(); ++g) {
    for (const int first : data_->field->groupings[g].firsts)
      total += blocks[g].log_density(u.data() + first);
  }
  return total;
}

double FieldPrior::true_less_normal(Index j, double distance) const {
  const NamedDensity& own = data_->priors[to_size(j)];
  if (is_normal_form(own)) return 0;
  return own.density.at(own.density.location + distance).value +
         std::pow(distance / widths_[j], 2) / 2 + std::log(widths_[j]) + kernels::kHalfLogTwoPi;
}

double FieldPrior::correction(const Vector& u) const {
  double total = 0;
  for (Index j = 0; j < widths_.size(); ++j) total += true_less_normal(j, distance(u, j));
  return total;
}

bool FieldPrior::is_exact() const {
  return std::all_of(data_->priors.begin(), data_->priors.begin() + widths_.size(), is_normal_form);
}

Vector FieldPrior::slopes(const Vector& u) const {
  Vector all = Vector::Zero(u.size());
  for (Index j = 0; j < widths_.size(); ++j)
    all[entry_of(j)] -= distance(u, j) / widths_[j] / widths_[j];
  for (std::size_t g = 0; g < blocks.size(); ++g) {
    const Matrix& precision = blocks[g].precision;
    for (const int first : data_->field->groupings[g].firsts) {
      for (Index j = 0; j < precision.cols(); ++j) {
        for (Index i = 0; i < precision.rows(); ++i)
          all[first + j] -= precision(i, j) * u[first + i];
      }
    }
  }
  return all;
}

void FieldPrior::add_precision(Vector& values) const {
  const EffectsField& field = *data_->field;
  for (Index j = 0; j < widths_.size(); ++j)
    values[field.cell(entry_of(j), 0, 0)] += 1 / widths_[j] / widths_[j];
  for (std::size_t g = 0; g < blocks.size(); ++g) {
    const Matrix& precision = blocks[g].precision;
    for (const int first : field.groupings[g].firsts) {
      for (Index j = 0; j < precision.cols(); ++j) {
        for (Index i = j; i < precision.rows(); ++i)
          values[field.cell(first, i, j)] += precision(i, j);
      }
    }
  }
}

// Every other form is a mixture of normals about its location, whose best one has the same slope at
// the root mean square distance.
FieldPrior::Matched FieldPrior::match(const Vector& mean, const Vector& covariance) const {
  Matched matched{widths_};
  for (Index j = 0; j < widths_.size(); ++j) {
    const NamedDensity& own = data_->priors[to_size(j)];
    if (is_normal_form(own)) continue;
    const double variance = covariance[data_->field->cell(entry_of(j), 0, 0)];
    const double reach = std::hypot(distance(mean, j), std::sqrt(variance));
    matched.correction += true_less_normal(j, reach);
    double precision = -own.density.at(own.density.location + reach).slope / reach;
    // A narrow t leaves a second mode at the data's, which the draws must still reach.
    const double of_data = std::max(1 / variance - 1 / widths_[j] / widths_[j], precision / 400);
    if (own.density.form == kernels::PriorDensity::Form::student && own.density.a < 8)
      precision = std::min(precision, std::sqrt(precision * of_data));
    matched.widths[j] = 1 / std::sqrt(precision);
  }
  return matched;
}

// What the data say of a coefficient is taken as a t, since the scales could grow to meet its
// prior.
double FieldPrior::missed_share(const Vector& mean, const Vector& covariance) const {
  constexpr double kReachedSds = 6;
  constexpr Index kHalfGrid = 1000;
  auto degrees = static_cast<double>(data_->field->rows());
  for (const EffectTerm& term : data_->layout.terms)
    degrees = std::min(degrees, std::max(static_cast<double>(term.levels), 10.0));
  const Eigen::ArrayXd steps = Eigen::ArrayXd::LinSpaced(2 * kHalfGrid + 1, -12, 12).sinh();
  double most = 0;
  for (Index j = 0; j < widths_.size(); ++j) {
    const kernels::PriorDensity& prior = data_->priors[to_size(j)].density;
    if (is_normal_form(data_->priors[to_size(j)])) continue;
    const double variance = covariance[data_->field->cell(entry_of(j), 0, 0)];
    const double precision = std::max(1 / variance - 1 / widths_[j] / widths_[j], 1e-9 / variance);
    const double estimate = distance(mean, j) / variance / precision;
    Eigen::ArrayXd grid(2 * steps.size());
    grid << steps / prior.rate, distance(mean, j) + steps * std::sqrt(variance);
    std::ranges::sort(grid);
    const Index cells = grid.size() - 1;
    const Eigen::ArrayXd places = (grid.head(cells) + grid.tail(cells)) / 2;
    const Vector shares = normalise_logs(
        (grid.tail(cells) - grid.head(cells)).log() +
        places.unaryExpr([&](double x) { return prior.at(prior.location + x).value; }) -
        (degrees + 1) / 2 * ((places - estimate).square() * precision / degrees).log1p());
    most = std::max(most,
                    ((places - distance(mean, j)).square() > kReachedSds * kReachedSds * variance)
                        .select(shares, 0)
                        .sum());
  }
  return most;
}

Vector FieldPrior::mean_slopes(const Vector& mean, const Vector& covariance) const {
  constexpr double kStep = 1e-5;
  const EffectsField& field = *data_->field;
  std::vector<Matrix> moments;
  moments.reserve(blocks.size());
  for (std::size_t g = 0; g < blocks.size(); ++g)
    moments.push_back(second_moments(field, field.groupings[g], mean, covariance));
  const auto expected = [&](const Vector& z) {
    const FieldPrior moved(*data_, z, widths_);
    double total = moved.log_density(mean, size_of(blocks));
    for (std::size_t g = 0; const BlockPrior& own : moved.blocks) {
      total += static_cast<double>(field.groupings[g].levels) * own.constant -
               own.precision.cwiseProduct(moments[g]).sum() / 2;
      ++g;
    }
    return total;
  };
  return Vector::NullaryExpr(z_.size(), [&](Index j) {
    const Vector step = kStep * Vector::Unit(z_.size(), j);
    return (expected(z_ + step) - expected(z_ - step)) / (2 * kStep);
  });
}

bool FieldNormal::fit(const FieldPrior& prior, const Vector& reference, const Vector& slopes,
                      const Vector& curvature, double sharpness) {
  values_ = sharpness * curvature;
  prior.add_precision(values_);
  if (!factor.factorise(values_)) return false;
  const Vector pull = sharpness * slopes + prior.slopes(reference);
  move = pull;
  factor.solve(move);
  gain = move.dot(pull) / 2;
  mean = reference + move;
  return std::isfinite(gain);
}

double FieldNormal::log_peak(Index first) const {
  return factor.log_diagonal(first) -
         static_cast<double>(mean.size() - first) * kernels::kHalfLogTwoPi;
}

FieldNormal::Drawn FieldNormal::draw(Index first, Index heavy, Random& random,
                                     Vector& deviations) const {
  constexpr double kHeavyShare = 0.12;
  constexpr Index kDegrees = 4;
  const Index size = mean.size();
  deviations.resize(size);
  for (double& noise : deviations.tail(size - first)) noise = random.normal();
  Drawn drawn;
  if (const Index count = size - heavy; count > 0) {
    if (random.uniform() < kHeavyShare) {
      const double chi_square = -2 * std::log((1 - random.uniform()) * (1 - random.uniform()));
      deviations.tail(count) *= std::sqrt(kDegrees / chi_square);
    }
    const double square = deviations.tail(count).squaredNorm();
    const double ratio = square / 2 -
                         static_cast<double>(kDegrees + count) / 2 * std::log1p(square / kDegrees) +
                         base_log_normaliser(count, 0) - base_log_normaliser(count, kDegrees);
    drawn.excess =
        log_sum_exp(Eigen::Vector2d(std::log1p(-kHeavyShare), std::log(kHeavyShare) + ratio));
  }
  drawn.half_square = deviations.tail(size - first).squaredNorm() / 2;
  factor.substitute_back(deviations, first, size);
  return drawn;
}

}  // namespace cuelbo::detail
