#include "infer/evidence/starts.hpp"

#include <algorithm>
#include <numeric>

#include "core/drawn_prior.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kCells = 96;

/// In sds. The last cells reach about a million.
double offset(double cell) { return 2 * std::sinh(0.29 * (cell - kCells / 2.0)); }

std::array<double, kCells + 1> offsets_from(double cell) noexcept {
  std::array<double, kCells + 1> all{};
  for (double& own : all) own = offset(cell++);
  return all;
}
const auto kEdges = offsets_from(0);
const auto kMiddles = offsets_from(0.5);

/// Every other point is one of the draws. The rest take each coordinate from a different draw, so
/// that later rounds and other seeds do not run out of new places.
Matrix recombine(std::span<const double> given, Index dim, Index count, Random& random) {
  const auto draws = as_columns(given, dim);
  const auto any = [&] { return static_cast<Index>(random() % to_size(draws.cols())); };
  Matrix points(dim, count);
  for (Index i = 0; i < count; ++i) {
    const Index whole = any();
    for (Index j = 0; j < dim; ++j) points(j, i) = draws(j, i % 2 == 0 ? whole : any());
  }
  return points;
}

}  // namespace

AxisProfiles::AxisProfiles(const std::function<Vector(const Matrix&)>& function, const Frame& frame)
    : frame_(frame), log_masses_(kCells, frame.sds.size()) {
  Matrix points = frame.origin.replicate(1, log_masses_.size());
  for (Index i = 0; i < points.cols(); ++i) {
    const Index j = i / kCells;
    points(j, i) += frame.sds[j] * kMiddles[to_size(i % kCells)];
  }
  log_masses_.reshaped() = function(points);
}

Matrix AxisProfiles::draw(Index count, double power, Random& random) const {
  Matrix points(frame_.sds.size(), count);
  std::vector<double> totals(kCells);
  for (Index j = 0; j < points.rows(); ++j) {
    const double peak = log_masses_.col(j).maxCoeff();
    for (Index cell = 0; cell < kCells; ++cell) {
      totals[to_size(cell)] = std::exp(power * (log_masses_(cell, j) - peak)) *
                              (kEdges[to_size(cell) + 1] - kEdges[to_size(cell)]);
    }
    std::partial_sum(totals.begin(), totals.end(), totals.begin());
    for (double& z : points.row(j)) {
      const auto cell =
          std::ranges::lower_bound(totals, random.uniform() * totals.back()) - totals.begin();
      z = frame_.origin[j] + frame_.sds[j] * offset(static_cast<double>(cell) + random.uniform());
    }
  }
  return points;
}

Starts::Starts(LogDensity& density, const Frame& frame, const Model& model, Index screened)
    : screened_(screened), density_(density), frame_(frame), drawn_(prior_draws_of(model)) {
  if (density.dim() > kMostExpanded) return;
  if (model.target()->abilities().likelihood) {
    prior_.emplace([&](const Matrix& z) { return density.log_prior(z); }, frame);
  } else {
    posterior_.emplace([&](const Matrix& z) { return density(z, false).values; }, frame);
  }
}

Matrix Starts::draw(Index count, const std::vector<LocalMode>& known, Random random) const {
  const Index each = count / 8;
  Matrix starts(density_.dim(), count);
  for (Index kind = 0; kind < 4; ++kind) {
    starts.middleCols(2 * kind * each, each) = draw_kind(kind, each, known, random);
    starts.middleCols((2 * kind + 1) * each, each) =
        screen(draw_kind(kind, each * screened_, known, random), known);
  }
  if (known.empty()) starts.col(0) = frame_.origin;
  return starts;
}

Matrix Starts::scatter(Index count, Random& random) const {
  constexpr Index kValues = 128;
  Matrix values(density_.dim(), kValues);
  values << draw_kind(0, 64, {}, random), draw_kind(2, 16, {}, random),
      prior_ ? prior_->draw(48, 0.2, random) : draw_kind(1, 48, {}, random);
  Matrix points(values.rows(), count);
  std::uint64_t bits = 0;
  for (Index i = 0; i < points.size(); ++i, bits /= kValues) {
    if (i % 8 == 0) bits = random();
    const Index row = i / count;
    points(row, i % count) = values(row, static_cast<Index>(bits % kValues));
  }
  return points;
}

// Each is set against others that are about as far from the known modes, so that tails which are
// merely heavier than a normal's do not always win.
Matrix Starts::screen(const Matrix& many, const std::vector<LocalMode>& known) const {
  constexpr std::size_t kMostKnown = 8;
  if (screened_ == 1) return many;
  Vector expected = -0.5 * frame_.whiten(many).colwise().squaredNorm();
  for (const LocalMode& mode : std::span(known).first(std::min(known.size(), kMostKnown))) {
    const Frame own = Frame::about(mode);
    const Vector near =
        mode.height - known[0].height - 0.5 * own.whiten(many).colwise().squaredNorm().array();
    if (near.allFinite()) expected = expected.cwiseMax(near);
  }
  const Vector surprises = density_(many, false).values - expected;
  std::vector<Index> order(to_size(many.cols()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return expected[i]; });
  Matrix chosen(many.rows(), many.cols() / screened_);
  for (Index i = 0; i < chosen.cols(); ++i) {
    chosen.col(i) = many.col(
        std::ranges::max(std::span(order).subspan(to_size(i * screened_), to_size(screened_)), {},
                         [&](Index own) { return surprises[own]; }));
  }
  return chosen;
}

Matrix Starts::draw_kind(Index kind, Index count, const std::vector<LocalMode>& known,
                         Random& random) const {
  const bool among = kind == 1 && known.size() > 1;
  if (kind == 0 && !drawn_.empty()) return recombine(drawn_, density_.dim(), count, random);
  if (kind < 2 && !among && prior_) return prior_->draw(count, 1, random);
  if (kind < 2 && !among && posterior_)
    return posterior_->draw(count, kind == 0 ? 0.03 : 0.001, random);
  Matrix noise = Matrix::NullaryExpr(density_.dim(), count, [&] { return random.normal(); });
  if (kind == 2) return 2 * noise;
  for (auto own : noise.colwise()) {
    if (!among) {
      own *= 2 * std::pow(100, random.uniform());
      continue;
    }
    // Between two modes, and about as far to the side as they are apart.
    const Vector one = frame_.whiten(known[random() % known.size()].place);
    const Vector apart = frame_.whiten(known[random() % known.size()].place) - one;
    own = one + random.uniform() * apart +
          (2 + random.uniform() * apart.norm() / std::sqrt(apart.size())) * own;
  }
  return frame_.place(noise);
}

}  // namespace cuelbo::detail
