#include "models/mixed/mixed_predictions.hpp"

#include "infer/summary.hpp"
#include "models/laws/laws.hpp"
#include "models/mixed/scales.hpp"
#include "models/regression/row_terms.hpp"

namespace cuelbo::detail {
namespace {

/// A group term in the rows to predict.
struct PredictedTerm {
  EffectTerm term;
  std::vector<std::uint32_t> codes;
  std::vector<double> values;
  std::vector<Matrix> roots{};  ///< For each output and then each draw, if any level is new.
};

}  // namespace

RowDraws draw_mixed_rows(const Fit& fit, const TableData& table, const Rows& rows,
                         std::uint64_t seed) {
  const EffectsLayout layout(*fit.model.design, law_of(fit)->nuisances());
  RowDraws draws = draw_regression_rows(fit, table, rows, layout.coefficients);
  const Index count = draws.weights.size();
  Predictive::require_sound(!layout.terms.empty() &&
                            size_of(sample_of(fit).unknowns) == layout.size * count);
  const auto unknowns = as_columns(fit.sample->unknowns, layout.size);
  const Index outputs = layout.terms[0].outputs;

  std::vector<PredictedTerm> terms;
  for (const EffectTerm& term : layout.terms) {
    PredictedTerm& own = terms.emplace_back(PredictedTerm{term, term.group->codes(table, rows),
                                                          term.group->effects.encode(table, rows)});
    if (!term.group->is_smooth()) draws.new_levels.resize(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (own.codes[row] != Factor::kMissing) continue;
      draws.new_levels[row] = 1;
      for (Index i = size_of(own.roots); i < outputs * count; ++i)
        own.roots.push_back(
            term.root(unknowns.col(i % count).data() + layout.coefficients, i / count));
    }
  }
  Eigen::ArrayXd noise(outputs * count);
  for (Index output = 0; output < outputs; ++output) {
    auto own = noise.segment(output * count, count);
    own = stratified_normals(count, seed + to_size(output));
    own -= draws.weights.dot(own.matrix());
    own /= std::sqrt(draws.weights.dot(own.square().matrix()));
  }

  draws.predictors = [fixed = std::move(draws.predictors), terms = std::move(terms), unknowns,
                      noise, count](Index row) -> Vector {
    Vector etas = fixed(row);
    Eigen::ArrayXd variances = Eigen::ArrayXd::Zero(etas.size());
    for (const auto& [term, codes, values, roots] : terms) {
      const auto x = as_rows(values, term.width).row(row);
      if (codes[to_size(row)] == Factor::kMissing) {
        for (Index i = 0; const Matrix& root : roots)
          variances[i++] += x.lazyProduct(root).squaredNorm();
        continue;
      }
      for (Index output = 0; output < term.outputs; ++output) {
        etas.segment(output * count, count) += x.lazyProduct(
            unknowns.middleRows(term.effects_at(codes[to_size(row)], output), term.width));
      }
    }
    return etas.array() + noise * variances.sqrt();
  };
  return draws;
}

}  // namespace cuelbo::detail
