#include "models/mixed/scales.hpp"

namespace cuelbo::detail {

Matrix EffectTerm::root(const double* z, Index output) const {
  const double* log_sds = z + scales_at(output);
  const double* logit = log_sds + sds();
  Matrix lower = Matrix::Zero(width, width);
  for (Index i = 0; i < width; ++i) {
    double left = std::exp(log_sds[group->is_smooth() ? 0 : i]);
    for (Index j = 0; j < i && correlations() > 0; ++j, ++logit) {
      lower(i, j) = left * std::tanh(*logit / 2);
      left /= std::cosh(*logit / 2);
    }
    lower(i, i) = left;
  }
  return lower;
}

Matrix EffectTerm::to_own_units() const {
  Matrix change = Matrix::Zero(width, width);
  for (Index j = 0; const DesignColumn& column : group->effects.columns) {
    change(0, j) = -column.centre / column.scale;
    change(j, j) = 1 / column.scale;
    ++j;
  }
  return change;
}

void EffectTerm::report(const double* z, double* values) const {
  for (Index output = 0; output < outputs; ++output) {
    double* next = values + scales_at(output);
    if (group->is_smooth()) {
      *next = std::exp(z[scales_at(output)]);
      continue;
    }
    Matrix own = to_own_units().lazyProduct(root(z, output));
    for (auto row : own.rowwise()) row /= * next++ = row.norm();
    for (Index i = 0; i < width && correlations() > 0; ++i) {
      for (Index j = 0; j < i; ++j) *next++ = own.row(i).dot(own.row(j));
    }
  }
}

EffectsLayout::EffectsLayout(const Design& design, Index nuisances)
    : coefficients(static_cast<Index>(design.columns.size() * design.outputs())) {
  Index scales = nuisances;
  for (const GroupDesign& group : design.groups) {
    const EffectTerm& term =
        terms.emplace_back(EffectTerm{&group, static_cast<Index>(design.outputs()),
                                      size_of(group.effects.columns), size_of(group), scales});
    scales = term.scales_at(term.outputs);
  }
  size = dim = coefficients + scales;
  for (EffectTerm& term : terms) {
    term.first_effect = size;
    size = term.effects_at(term.levels, 0);
  }
}

}  // namespace cuelbo::detail
