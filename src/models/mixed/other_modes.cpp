#include "models/mixed/other_modes.hpp"

namespace cuelbo::detail {
namespace {

/// The changes in the log density when each of some lines is followed by these many sds. A row is
/// a line, and a column is a case.
using Rises = std::function<RowMatrix(const RowMatrix& steps)>;

struct LinePeak {
  double place;
  double rise;
};

/// The highest on each side of each line. A peak is broad at its foot, so a geometric grid finds
/// it, and finer grids then find its top.
std::vector<LinePeak> peaks_along(Index lines, const Rises& rises) {
  constexpr Index kPoints = 64;
  constexpr Index kFinePoints = 16;
  constexpr double kRatio = 1.13;
  constexpr double kNearest = 3;
  std::vector<LinePeak> peaks;
  for (const double side : {-1, 1}) {
    const Eigen::RowVectorXd grid = Eigen::RowVectorXd::NullaryExpr(
        kPoints, [&](Index i) { return side * kNearest * std::pow(kRatio, i); });
    const RowMatrix coarse = rises(grid.replicate(lines, 1));
    Vector places = Vector::Zero(lines);
    Vector tops = Vector::Constant(lines, -kernels::kInfinity);
    for (Index line = 0; line < lines; ++line) {
      for (Index i = 1; i + 1 < kPoints; ++i) {
        if (!(coarse(line, i) > std::max({coarse(line, i - 1), coarse(line, i + 1), tops[line]})))
          continue;
        places[line] = grid[i];
        tops[line] = coarse(line, i);
      }
    }
    if (places.isZero(0)) continue;
    for (const double reach : {kRatio - 1, (kRatio - 1) / 8, (kRatio - 1) / 64}) {
      const RowMatrix steps =
          places * Eigen::RowVectorXd::LinSpaced(kFinePoints, 1 - reach, 1 + reach);
      const RowMatrix fine = rises(steps);
      for (Index line = 0; line < lines; ++line) {
        Index best = 0;
        if (places[line] == 0) continue;
        tops[line] = fine.row(line).maxCoeff(&best);
        places[line] = steps(line, best);
      }
    }
    for (Index line = 0; line < lines; ++line) {
      if (places[line] != 0) peaks.push_back({places[line], tops[line]});
    }
  }
  return peaks;
}

/// A field from which a climb may reach another mode, having moved this entry.
struct Foothold {
  Vector field;
  Index entry;
  double rise;
};

class FieldLines {
 public:
  FieldLines(const MixedData& data, const FieldNormal& normal, const FieldPrior& prior,
             const Vector& nuisances)
      : data_(data),
        field_(*data.field),
        normal_(normal),
        prior_(prior),
        nuisances_(nuisances),
        etas_(field_.predictors(normal.mean)),
        covariance_(normal.factor.selected_inverse()) {}

  /// A coefficient's column is in every row, so the rest of the field must follow it.
  void along_with_the_rest(Index entry, double precision, std::vector<Foothold>& found) {
    const Vector axis = sparing_axis(entry, precision);
    const Matrix moves = field_.product(axis);
    const std::vector<Index> lines(to_size(field_.rows()), 0);
    const auto log_prior = [&](double step) {
      const Vector u = normal_.mean + step * axis;
      return prior_.log_density(u) + prior_.correction(u);
    };
    const auto rises = [&](const RowMatrix& steps) -> RowMatrix {
      return rows_rises(moves, lines, steps).array() + steps.unaryExpr(log_prior).array() -
             log_prior(0);
    };
    for (const auto [place, rise] : peaks_along(1, rises))
      found.push_back({normal_.mean + place * axis, entry, rise});
  }

  [[nodiscard]] double sd_of(Index entry) const {
    return std::sqrt(covariance_[field_.cell(entry, 0, 0)]);
  }

  /// No two groups share a row, so one effect of them all moves at once.
  double along_each_group(std::size_t index, Index effect) {
    const Grouping& grouping = field_.groupings[index];
    const Vector pulls = prior_.slopes(normal_.mean);
    Vector axis = Vector::Zero(field_.size());
    Vector linear(grouping.levels);
    Vector square(grouping.levels);
    for (Index group = 0; const Index first : grouping.firsts) {
      const double sd = sd_of(first + effect);
      axis[first + effect] = sd;
      linear[group] = sd * pulls[first + effect];
      square[group++] = sd * sd * prior_.blocks[index].precision(effect, effect) / 2;
    }
    const Matrix moves = field_.product(axis);
    std::vector<Index> lines(field_.order.size());
    std::ranges::transform(field_.order, lines.begin(),
                           [&](Index row) { return grouping.codes[to_size(row)]; });
    const auto rises = [&](const RowMatrix& steps) -> RowMatrix {
      return rows_rises(moves, lines, steps) + linear.asDiagonal() * steps -
             square.asDiagonal() * steps.cwiseAbs2();
    };
    double share = 0;
    for (const LinePeak& peak : peaks_along(grouping.levels, rises)) share += std::exp(peak.rise);
    return share;
  }

 private:
  /// One sd of the entry, with what the rest does to leave most rows where they are. Reweighted
  /// least squares finds it, as if each row had this precision until it moved far.
  [[nodiscard]] Vector sparing_axis(Index entry, double precision) const {
    constexpr double kFarSds = 30;
    const Vector none = Vector::Zero(field_.size());
    FieldNormal weighted(field_);
    Vector axis = none;
    for (int round = 0; round < 3; ++round) {
      const Matrix precisions =
          (1 / precision + (kFarSds * field_.product(axis).array()).square()).inverse();
      if (!weighted.fit(prior_, none, none, field_.gather_curvatures(precisions))) break;
      axis = Vector::Unit(field_.size(), entry);
      weighted.factor.solve(axis);
      axis *= sd_of(entry) / axis[entry];
    }
    return axis;
  }

  /// Each row is on one of the `lines`, and one sd along it adds `moves` to the row's predictors.
  RowMatrix rows_rises(const Matrix& moves, const std::vector<Index>& lines,
                       const RowMatrix& steps) {
    const Index cases = steps.cols();
    RowMatrix rises = RowMatrix::Zero(steps.rows(), cases);
    for (const RowBand& band : data_.rows->bands) {
      for (const auto& [first, program] : band.parts) {
        RowEvaluator::Cells inputs = evaluator_.inputs(program, cases + 1, nuisances_);
        for (Index i = 0; i < program.outputs * program.rows; ++i) {
          const Index row = first + i % program.rows;
          inputs.row(i).setConstant(etas_(i / program.rows, row));
          inputs.row(i).head(cases) +=
              moves(i / program.rows, row) * steps.row(lines[to_size(row)]);
        }
        const RowEvaluator::Cells logs = evaluator_.run();
        for (Index i = 0; i < program.rows; ++i)
          rises.row(lines[to_size(first + i)]).array() +=
              logs.row(i).head(cases).array() - logs(i, cases);
      }
    }
    return rises;
  }

  const MixedData& data_;
  const EffectsField& field_;
  const FieldNormal& normal_;
  const FieldPrior& prior_;
  const Vector& nuisances_;
  Matrix etas_;
  Vector covariance_;
  RowEvaluator evaluator_;
};

}  // namespace

double share_of_other_modes(const MixedData& data, Backend& backend, const Sites& sites,
                            const Vector& z, double value) {
  constexpr std::size_t kMostClimbs = 8;
  constexpr double kApartSds = 3;
  const EffectsField& field = *data.field;
  const FieldPrior prior(data, z, sites.widths);
  const Vector nuisances = z.head(data.law->nuisances());
  FieldLines lines(data, sites.normal, prior, nuisances);
  double share = 0;
  std::vector<Foothold> found;
  for (std::size_t index = field.layers > 0 ? 1 : 0; index < field.groupings.size(); ++index) {
    const Grouping& grouping = field.groupings[index];
    for (Index effect = 0; effect < grouping.width; ++effect) {
      if (grouping.levels > 1) {
        share += lines.along_each_group(index, effect);
        continue;
      }
      lines.along_with_the_rest(grouping.firsts[0] + effect,
                                sites.total_precision() / static_cast<double>(field.rows()), found);
      std::ranges::stable_sort(found, std::greater(), &Foothold::rise);
      found.resize(std::min(found.size(), kMostClimbs));
    }
  }
  for (const auto& [start, entry, rise] : found) {
    Sites other(data, backend, start);
    const double reached = other.fit(z).value;
    if (std::isfinite(reached) && std::abs(other.normal.mean[entry] - sites.normal.mean[entry]) >
                                      kApartSds * lines.sd_of(entry))
      share += std::exp(reached - value);
  }
  return share;
}

}  // namespace cuelbo::detail
