#include "models/groups/group_rows.hpp"

#include <boost/math/tools/toms748_solve.hpp>

#include "base/records.hpp"
#include "formula/variables.hpp"
#include "infer/summary.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kHalfGrid = 18;
constexpr int kGridSize = 2 * kHalfGrid + 1;
using Grid = Eigen::Array<double, kGridSize, 1>;

/// An effect's posterior given one draw. The grid is fine at its mode, and reaches as far as the
/// prior does, so that it also serves when a row is left out.
struct EffectGrid {
  Grid places;
  Grid log_shares;

  EffectGrid(const RowTerms& terms, Index first, const Vector& centred, Index draw, double tau) {
    const auto sum = [&](double effect) {
      kernels::LogSloped<double> total{-0.5 * std::pow(effect / tau, 2), -effect / tau / tau};
      for (Index i = 0; i < centred.size(); ++i) {
        const ScalarKernel::Term own = terms.term(first + i, centred[i] + effect, draw);
        total = {total.value + own.value, total.slope + own.slope};
      }
      return total;
    };
    const auto slope = [&](double effect) { return std::clamp(sum(effect).slope, -1e100, 1e100); };
    const double mode = find_mode(slope, tau);
    const double step = 1e-5 * tau;
    const double sd = 1 / std::sqrt(std::max((slope(mode - step) - slope(mode + step)) / (2 * step),
                                             1 / tau / tau));
    const double reach = std::clamp(std::abs(mode) + 6 * tau, 12 * sd, 200 * sd);
    const Grid steps = Grid::LinSpaced(-1, 1) * std::asinh(reach / (3 * sd));
    places = mode + 3 * sd * steps.sinh();
    log_shares =
        steps.cosh().log() + places.unaryExpr([&](double effect) { return sum(effect).value; });
    log_shares = log_shares.isNaN().select(-kernels::kInfinity, log_shares);
    log_shares -= log_sum_exp(log_shares.matrix());
  }

 private:
  template <class Slope>
  static double find_mode(const Slope& slope, double tau) {
    double near = 0;
    double at_near = slope(near);
    double far = std::copysign(tau / 2, at_near);
    double at_far = slope(far);
    for (int i = 0; i < 60 && at_near * at_far > 0; ++i) {
      near = std::exchange(far, 2 * far);
      at_near = std::exchange(at_far, slope(far));
    }
    if (!(at_near * at_far < 0)) return at_far == 0 ? far : near;
    if (far < near) {
      std::swap(near, far);
      std::swap(at_near, at_far);
    }
    std::uintmax_t steps = 40;
    const double enough = 1e-4 * (far - near);
    const auto [low, high] = boost::math::tools::toms748_solve(
        slope, near, far, at_near, at_far, [enough](double a, double b) { return b - a <= enough; },
        steps);
    return (low + high) / 2;
  }
};

Vector centred_rows(const Regression& r, kernels::Share rows,
                    const Eigen::Ref<const Vector>& unknowns) {
  return as_rows(r.design, r.features).middleRows(rows.first, rows.count) *
             unknowns.head(r.features) +
         as_vector(r.shift).segment(rows.first, rows.count);
}

kernels::Share rows_of_group(const Grouped& data, Index group) {
  const Index first = data.group_rows[to_size(group)];
  return {first, data.group_rows[to_size(group + 1)] - first};
}

/// A group's likelihood, as a normal function of its effect plus the mean of its rows' predictors.
/// That is exact for normal errors. Otherwise it matches the effect's posterior at central values
/// of the unknowns. These numbers come first, and then that mean row of the design.
enum SiteNumber : std::uint8_t { kSitePrecision, kSitePull, kSiteSkewness, kSiteNumbers };

}  // namespace

void visit_group(const Grouped& data, const ObservedRows& seen, std::span<const Index> order,
                 Index group, const Matrix& unknowns, const Pointwise::UseRow& use) {
  const Regression& r = data.rows;
  const kernels::Share rows = rows_of_group(data, group);
  const RowTerms terms(r, unknowns, r.features + 1);
  std::vector<EffectGrid> grids;
  grids.reserve(to_size(unknowns.cols()));
  for (Index draw = 0; draw < unknowns.cols(); ++draw) {
    grids.emplace_back(terms, rows.first, centred_rows(r, rows, unknowns.col(draw)), draw,
                       std::exp(std::max(unknowns(r.features, draw), -100.0)));
  }
  for (Index row = rows.first; row < rows.first + rows.count; ++row) {
    const Vector centred = terms.centred(row);
    Vector logs = terms.rest(row, constant_of(r, seen, order[to_size(row)]));
    for (Index draw = 0; const EffectGrid& grid : grids) {
      const Grid own = grid.places.unaryExpr(
          [&](double effect) { return terms.term(row, centred[draw] + effect, draw).value; });
      // Far out, a huge term would cancel only roughly against its part in the share.
      const Grid without =
          (own > own[kHalfGrid] - 1e9).select(grid.log_shares - own, -kernels::kInfinity);
      logs[draw++] -= log_sum_exp(without.matrix());
    }
    use(order[to_size(row)], logs);
  }
}

Grouped drop_grouped_row(Grouped data, Index row, double constant) {
  data.rows = drop_row(std::move(data.rows), row, constant);
  for (Index& start : data.group_rows) start -= start > row ? 1 : 0;
  if (const auto empty = std::ranges::adjacent_find(data.group_rows);
      empty != data.group_rows.end()) {
    data.levels.erase(data.levels.begin() + (empty - data.group_rows.begin()));
    data.group_rows.erase(empty);
  }
  return data;
}

Predictive summarise_groups(const Grouped& data, const WeightedSample& sample) {
  const Regression& r = data.rows;
  Matrix values = as_columns(sample.values, size_of(sample.names)).topRows(data.dim());
  // The mean of tau's logarithm can lie far below most of its posterior.
  Matrix centre = values * as_vector(sample.weights);
  centre.bottomRows(1 + r.extras()) = centre.bottomRows(1 + r.extras()).array().log();
  const double tau = std::exp(centre(r.features));
  const RowTerms terms(r, centre, r.features + 1);
  Matrix sites(kSiteNumbers + r.features, data.groups());
  for (Index group = 0; group < data.groups(); ++group) {
    const kernels::Share rows = rows_of_group(data, group);
    const Vector centred = centred_rows(r, rows, centre.col(0));
    const EffectGrid grid(terms, rows.first, centred, 0, tau);
    const Grid shares = grid.log_shares.exp();
    const double mean = (shares * grid.places).sum();
    const double variance = (shares * (grid.places - mean).square()).sum();
    const double sd = std::sqrt(variance);
    const Vector curvatures = Vector::NullaryExpr(rows.count, [&](Index i) {
      const auto slope = [&](double effect) {
        return terms.term(rows.first + i, centred[i] + effect, 0).slope;
      };
      return std::max(slope(mean - sd) - slope(mean + sd), 1e-200);
    });
    sites.col(group) << std::max(1 / variance - 1 / tau / tau, 0.0), mean / variance,
        std::clamp((shares * ((grid.places - mean) / sd).cube()).sum(), -1.0, 1.0),
        as_rows(r.design, r.features).middleRows(rows.first, rows.count).transpose() *
            (curvatures / curvatures.sum());
  }
  return {.kind = "groups",
          .likelihood = r.likelihood,
          .arrays = {{"centre", flatten(centre)}, {"sites", flatten(sites.transpose())}}};
}

RowDraws draw_grouped_rows(const Fit& fit, const TableData& table, const Rows& rows,
                           std::uint64_t seed) {
  const Design& design = *fit.model.design;
  Predictive::require_sound(design.groups.size() == 1 && design.groups[0].factors.size() == 1);
  const Predictor& groups = design.groups[0].factors[0];
  const Index features = size_of(design.columns);
  RowDraws draws = draw_regression_rows(fit, table, rows, features + 1);
  const auto centre =
      as_vector(fit.predictive->array("centre", to_size(features + 1 + draws.extras.rows())));
  const auto sites = as_columns(
      fit.predictive->array("sites", to_size(kSiteNumbers + features) * groups.levels.size()),
      kSiteNumbers + features);
  const auto values = as_columns(fit.sample->values, size_of(fit.sample->names));
  const Index count = values.cols();

  const std::vector<std::uint32_t> codes = groups.codes(table, rows, /*allows_new=*/true);
  // Each level takes the same normals from a place of its own, so that levels are unrelated.
  const Factor spelled = evaluate_factor(groups.expression, table, rows);
  std::vector<Index> turns;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const bool is_new = codes[i] == Factor::kMissing;
    draws.new_levels.push_back(is_new ? 1 : 0);
    const std::string_view level = is_new ? spelled.at(i) : groups.levels[codes[i]];
    turns.push_back(static_cast<Index>(Hash().add_text(level).value() % to_size(count)));
  }
  Eigen::ArrayXd sharpness = Eigen::ArrayXd::Ones(count);
  if (traits_of(fit.predictive->likelihood.value()).has_scale())
    sharpness = (std::exp(centre[features + 1]) / draws.extras.row(0).array()).square();
  draws.predictors =
      [fixed = std::move(draws.predictors), weights = draws.weights, sites, codes, turns, sharpness,
       count, features, normals = stratified_normals(count, seed),
       taus = Eigen::ArrayXd(values.row(features).array().max(1e-100)),
       moves = Matrix((values.topRows(features).colwise() - centre.head(features)).transpose())](
          Index row) -> Vector {
    const Index turn = turns[to_size(row)];
    Eigen::ArrayXd noise(count);
    noise << normals.tail(count - turn), normals.head(turn);
    noise -= weights.dot(noise.matrix());
    noise /= std::sqrt(weights.dot(noise.square().matrix()));
    if (codes[to_size(row)] == Factor::kMissing) return fixed(row).array() + taus * noise;
    const auto site = sites.col(codes[to_size(row)]);
    const double bend = site[kSiteSkewness] / 6;
    noise = (noise + bend * (noise.square() - 1)) / std::sqrt(1 + 2 * bend * bend);
    const Eigen::ArrayXd precisions = site[kSitePrecision] * sharpness + taus.square().inverse();
    const Eigen::ArrayXd pulls =
        sharpness *
        (site[kSitePull] - site[kSitePrecision] * (moves * site.tail(features)).array());
    return fixed(row).array() + pulls / precisions + noise * precisions.rsqrt();
  };
  return draws;
}

}  // namespace cuelbo::detail
