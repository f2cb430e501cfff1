#include "models/mixed/layer_integrals.hpp"

namespace cuelbo::detail {
namespace {

Index end_of(const Grouping& layer) { return layer.firsts.back() + layer.width; }

}  // namespace

void LayerIntegrals::place_points(const Given& given, Index layer, Index group,
                                  Eigen::Ref<RowMatrix> moves,
                                  Eigen::Ref<Eigen::RowVectorXd> logs) {
  const Index first = field_.groupings[to_size(layer)].firsts[to_size(group)];
  const BlockPrior& prior = given.prior.blocks[to_size(layer)];
  given.lattices[to_size(layer)].place([&] { return static_cast<std::uint32_t>(given.random()); },
                                       moves, logs);
  double constant = prior.constant;
  for (Index j = moves.rows(); j-- > 0;) {
    const double* column = given.normal.factor.column(first + j);
    for (Index i = j + 1; i < moves.rows(); ++i) moves.row(j) -= column[i - j] * moves.row(i);
    moves.row(j) *= 1 / column[0];
    constant -= std::log(column[0]);
  }
  logs = constant - logs.array();
  for (Index i = 0; i < moves.rows(); ++i) {
    scores_.setZero(moves.cols());
    for (Index j = 0; j <= i; ++j) {
      const double centre = given.normal.mean[first + j] + given.deviations[first + j];
      scores_.array() += prior.whitener(i, j) * (moves.row(j).array() + centre);
    }
    logs -= scores_.cwiseAbs2() / 2;
  }
}

Vector LayerIntegrals::integrate(const Given& given, Index layer, Vector& chosen) {
  const Grouping& own = field_.groupings[to_size(layer)];
  given.deviations.segment(own.firsts[0], own.levels * own.width).setZero();
  given.normal.factor.substitute_back(given.deviations, own.firsts[0], end_of(own));
  chosen = given.deviations.head(end_of(own));
  const Vector totals =
      layer == 0 ? integrate_leaves(given, chosen) : integrate_parents(given, layer, chosen);
  return totals.array() - std::log(given.lattices[to_size(layer)].count());
}

Vector LayerIntegrals::integrate_leaves(const Given& given, Vector& chosen) {
  const Grouping& leaves = field_.groupings[0];
  const Index count = given.lattices[0].count();
  const Matrix etas = field_.predictors(given.normal.mean + given.deviations);
  Vector totals(leaves.levels);
  RowMatrix moves;
  RowMatrix logs;
  for (const RowBand& band : data_.rows->bands) {
    moves.resize(band.leaves * leaves.width, count);
    logs.resize(band.leaves, count);
    for (Index i = 0; i < band.leaves; ++i)
      place_points(given, 0, band.first_leaf + i, moves.middleRows(i * leaves.width, leaves.width),
                   logs.row(i));
    const Index band_first = leaves.firsts[to_size(band.first_leaf)];
    for (const RowPart& part : band.parts) {
      RowEvaluator::Cells inputs = evaluator_.inputs(part.program, count, given.nuisances);
      for (Index row = part.first; row < part.end(); ++row) {
        for (Index output = 0, j = field_.firsts(0, row) - band_first; output < field_.outputs;
             ++output) {
          auto own = inputs.row(output * part.program.rows + row - part.first);
          own = etas(output, row) + field_.x(0, row) * moves.row(j++).array();
          for (Index c = 1; c < leaves.columns; ++c) own += field_.x(c, row) * moves.row(j++);
        }
      }
      const RowEvaluator::Cells found = evaluator_.run();
      for (Index row = part.first, i = 0; row < part.end(); ++row) {
        if (row == data_.rows->leaf_rows[to_size(band.first_leaf + i + 1)]) ++i;
        logs.row(i) += found.row(row - part.first);
      }
    }
    logs = logs.array().isNaN().select(-kernels::kInfinity, logs);
    const Vector peaks = logs.rowwise().maxCoeff();
    logs = (logs.colwise() - peaks).array().max(-700).exp();
    for (Index i = 0; i < band.leaves; ++i) {
      const double total = logs.row(i).sum();
      totals[band.first_leaf + i] =
          std::isfinite(peaks[i]) ? peaks[i] + std::log(total) : -kernels::kInfinity;
      Index n = 0;
      for (double left = total * given.random.uniform(); n + 1 < count && (left -= logs(i, n)) > 0;)
        ++n;
      chosen.segment(band_first + i * leaves.width, leaves.width) +=
          moves.col(n).segment(i * leaves.width, leaves.width);
    }
  }
  return totals;
}

// Every group takes its nth point at once, so that each pass below goes through all the rows.
Vector LayerIntegrals::integrate_parents(const Given& given, Index layer, Vector& chosen) {
  const Grouping& parents = field_.groupings[to_size(layer)];
  const Index count = given.lattices[to_size(layer)].count();
  RowMatrix moves(parents.levels * parents.width, count);
  RowMatrix logs(parents.levels, count);
  for (Index group = 0; group < parents.levels; ++group)
    place_points(given, layer, group, moves.middleRows(group * parents.width, parents.width),
                 logs.row(group));

  const Vector centres = chosen.tail(moves.rows());
  Vector totals = Vector::Constant(parents.levels, -kernels::kInfinity);
  Vector below;
  for (Index n = 0; n < count; ++n) {
    given.deviations.segment(parents.firsts[0], moves.rows()) = centres + moves.col(n);
    Vector weights = logs.col(n);
    const std::vector<int>& parent_of = field_.groupings[to_size(layer - 1)].parents;
    for (std::size_t child = 0; const double own : integrate(given, layer - 1, below))
      weights[parent_of[child++]] += own;
    std::vector<bool> taken(to_size(parents.levels));
    for (Index group = 0; group < parents.levels; ++group) {
      totals[group] = log_sum_exp(Eigen::Vector2d(totals[group], weights[group]));
      taken[to_size(group)] = given.random.uniform() < std::exp(weights[group] - totals[group]);
    }
    for (Index lower = layer; lower >= 0; --lower) {
      const Grouping& own = field_.groupings[to_size(lower)];
      const std::vector<bool> above = taken;
      taken.resize(own.firsts.size());
      for (std::size_t group = 0; group < taken.size(); ++group) {
        taken[group] = above[lower == layer ? group : to_size(own.parents[group])];
        if (!taken[group]) continue;
        const int first = own.firsts[group];
        chosen.segment(first, own.width) =
            (lower == layer ? given.deviations : below).segment(first, own.width);
      }
    }
  }
  return totals;
}

double LayerIntegrals::sum_rows(const Vector& u, const Vector& nuisances) {
  const Matrix etas = field_.predictors(u);
  double total = 0;
  for (const RowBand& band : data_.rows->bands) {
    for (const RowPart& part : band.parts) {
      const Index count = part.program.rows;
      evaluator_.inputs(part.program, 1, nuisances).topRows(field_.outputs * count) =
          etas.middleCols(part.first, count).transpose().reshaped();
      total += evaluator_.run().sum();
    }
  }
  return total;
}

}  // namespace cuelbo::detail
