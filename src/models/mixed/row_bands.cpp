#include "models/mixed/row_bands.hpp"

#include "base/hermite.hpp"
#include "base/interrupt.hpp"

namespace cuelbo::detail {

RowBands::RowBands(const ResponseLaw& law, const EffectsField& field, ObservedRows all)
    : seen(std::move(all)) {
  constexpr Index kPartRows = 256;
  for (Index row = 0; row < field.rows(); ++row) {
    if (field.layers == 0 ? row % kPartRows == 0
                          : row == 0 || field.firsts(0, row) != field.firsts(0, row - 1))
      leaf_rows.push_back(row);
  }
  leaf_rows.push_back(field.rows());
  for (std::size_t leaf = 0; leaf + 1 < leaf_rows.size();) {
    allow_interrupt();
    const std::size_t first = leaf++;
    while (leaf + 1 < leaf_rows.size() && leaf_rows[leaf + 1] - leaf_rows[first] <= kPartRows)
      ++leaf;
    RowBand& band =
        bands.emplace_back(RowBand{static_cast<Index>(first), static_cast<Index>(leaf - first)});
    for (Index row = leaf_rows[first]; row < leaf_rows[leaf]; row += kPartRows) {
      const auto some =
          std::span(field.order)
              .subspan(to_size(row), to_size(std::min(kPartRows, leaf_rows[leaf] - row)));
      band.parts.push_back({row, RowProgram(law, seen.pick(some))});
    }
  }
}

Stencil::Stencil(Index outputs) {
  std::vector<Vector> points;
  std::vector<double> weights;
  const auto add = [&](const Vector& point, double weight) {
    points.push_back(point);
    weights.push_back(weight);
  };
  if (outputs == 1) {
    // As many as a core takes at once.
    const NormalRule rule = gauss_hermite(16);
    for (std::size_t n = 0; n < rule.points.size(); ++n)
      add(Vector::Constant(1, rule.points[n]), rule.weights[n]);
  } else {
    // Stroud's: the centre, and points on a sphere along each axis and between each two.
    const auto square = static_cast<double>(outputs + 2);
    const Matrix axes = std::sqrt(square) * Matrix::Identity(outputs, outputs);
    add(Vector::Zero(outputs), 2 / square);
    for (Index a = 0; a < outputs; ++a) {
      for (const double sign : {-1, 1}) {
        add(sign * axes.col(a), (6 - square) / (2 * square * square));
        for (Index b = 0; b < 2 * a; ++b)
          add((sign * axes.col(a) + (b % 2 == 0 ? 1 : -1) * axes.col(b / 2)) / std::sqrt(2),
              1 / (square * square));
      }
    }
  }
  powers.resize(1 + outputs + outputs * outputs, size_of(points));
  for (Index n = 0; const Vector& z : points)
    powers.col(n++) << 1, z, Matrix(z * z.transpose()).reshaped();
  weighted = powers;
  for (Index a = 0; a < outputs; ++a) weighted.row(1 + outputs + a * (outputs + 1)).array() -= 1;
  weighted *= as_vector(weights).asDiagonal();
}

RowEvaluator::Cells Stencil::evaluate(RowEvaluator& evaluator, const RowProgram& program,
                                      const Vector& nuisances,
                                      const Eigen::Ref<const Matrix>& centres,
                                      const Eigen::Ref<const Matrix>& roots) const {
  RowEvaluator::Cells inputs = evaluator.inputs(program, powers.cols(), nuisances);
  for (Index a = 0; a < program.outputs; ++a) {
    for (Index row = 0; row < program.rows; ++row) {
      auto etas = inputs.row(a * program.rows + row);
      etas.setConstant(centres(a, row));
      for (Index b = 0; b <= a; ++b)
        etas += roots(b * program.outputs + a, row) * powers.row(1 + b);
    }
  }
  return evaluator.run();
}

// By Stein's identities, which give a polynomial's derivatives from its means against z and z z^T.
Matrix Stencil::differentiate(RowEvaluator& evaluator, const RowProgram& program,
                              const Vector& nuisances, const Eigen::Ref<const Matrix>& centres,
                              const Eigen::Ref<const Eigen::RowVectorXd>& steps) const {
  const Index outputs = program.outputs;
  const Matrix identity = Matrix::Identity(outputs, outputs);
  const Matrix roots = identity.reshaped() * steps;
  RowEvaluator::Cells logs = evaluate(evaluator, program, nuisances, centres, roots);
  const Vector levels = logs.col(0);
  logs.colwise() -= levels;
  Matrix all = weighted.lazyProduct(logs.transpose());
  all.row(0) += levels.transpose();
  for (Index a = 0; a < outputs; ++a) all.row(0) -= all.row(1 + outputs + a * (outputs + 1)) / 2;
  all.middleRows(1, outputs).array().rowwise() /= steps.array();
  all.bottomRows(outputs * outputs).array().rowwise() /= -steps.array().square();
  // Where the density is convex, this still gives a step of the right length.
  if (outputs == 1) all.row(2) = all.row(2).cwiseAbs();
  return all;
}

double usual_step(const ResponseLaw& law, const Vector& nuisances) {
  return 0.01 * (law.traits.has_scale() ? std::exp(nuisances[0]) : 1);
}

}  // namespace cuelbo::detail
