#include "models/mixed/held_out.hpp"

#include <Eigen/Cholesky>
#include <numeric>

#include "models/mixed/field_normal.hpp"
#include "models/mixed/lattice.hpp"

namespace cuelbo::detail {
namespace {

bool is_small_leaf(const MixedData& data, Index leaf) {
  constexpr Index kRowsPerEffect = 10;
  constexpr Index kMostEffects = 6;
  const Index width = data.field->groupings[0].width;
  const std::vector<Index>& starts = data.rows->leaf_rows;
  return data.field->layers > 0 && width <= kMostEffects &&
         starts[to_size(leaf + 1)] - starts[to_size(leaf)] <= kRowsPerEffect * width;
}

/// A leaf's integral with a row, over that without it. Each row is a quadratic in the move of the
/// leaf's effects, and a remainder. The quadratics integrate exactly, and the remainders, which
/// normal errors do not have, are averaged on a lattice.
class LeafRatios {
 public:
  LeafRatios(const MixedData& data, const RowBand& band)
      : data_(data),
        field_(*data.field),
        leaves_(field_.groupings[0]),
        band_(band),
        part_(band.parts[0]),
        stencil_(field_.outputs) {
    const Index count = data.is_normal() ? 1 : leaves_.width == 1 ? 32 : 128;
    points_.resize(leaves_.width, count);
    log_weights_.resize(count);
    Lattice(leaves_.width, count, Lattice::Tails::heavy)
        .place([count] { return static_cast<std::uint32_t>((Index{1} << 31) / count); }, points_,
               log_weights_);
    log_weights_ = -log_weights_ - points_.colwise().squaredNorm() / 2;
  }

  /// What to add to each row's log density at one draw. `etas` has a column for each row.
  Vector at(const Eigen::Ref<const Vector>& unknowns, const Matrix& etas) {
    const Index count = part_.program.rows;
    const Vector z = unknowns.segment(data_.layout.coefficients, data_.dim());
    const Vector nuisances = z.head(part_.program.nuisances);
    const Matrix found = stencil_.differentiate(
        evaluator_, part_.program, nuisances, etas,
        Eigen::RowVectorXd::Constant(count, usual_step(*data_.law, nuisances)));
    expand_rows(found);
    Vector added = Vector::Zero(count);
    const BlockPrior prior(data_, leaves_, z.data());
    moves_.setZero(band_.leaves * leaves_.width, points_.cols());
    for_each_small_leaf([&](Index leaf, Index first, Index rows) {
      const auto sources = std::span(field_.sources)
                               .subspan(to_size(leaves_.firsts[to_size(band_.first_leaf + leaf)]),
                                        to_size(leaves_.width));
      integrate_quadratics(prior, unknowns(sources), leaf, first, rows, added);
    });
    if (points_.cols() > 1) add_remainders(nuisances, etas, found.row(0), added);
    return added;
  }

 private:
  template <class Visit>
  void for_each_small_leaf(const Visit& visit) const {
    for (Index leaf = 0; leaf < band_.leaves; ++leaf) {
      const Index* starts = &data_.rows->leaf_rows[to_size(band_.first_leaf + leaf)];
      if (is_small_leaf(data_, band_.first_leaf + leaf))
        visit(leaf, starts[0] - part_.first, starts[1] - starts[0]);
    }
  }
  [[nodiscard]] double share_of(Index i) const {
    return 1 / data_.rows->seen.count_of(field_.order[to_size(part_.first + i)]);
  }
  [[nodiscard]] auto curvature_of(Index i) const {
    return curvatures_.middleCols(i * leaves_.width, leaves_.width);
  }

  void expand_rows(const Matrix& found) {
    const Index width = leaves_.width;
    const Index m = field_.outputs;
    slopes_.resize(width, found.cols());
    curvatures_.resize(width, width * found.cols());
    for (Index i = 0; i < found.cols(); ++i) {
      const auto x = [&](Index j) { return field_.x(j % leaves_.columns, part_.first + i); };
      for (Index j = 0; j < width; ++j) {
        slopes_(j, i) = found(1 + j / leaves_.columns, i) * x(j);
        for (Index k = 0; k < width; ++k)
          curvatures_(k, i * width + j) =
              found(1 + m + j / leaves_.columns * m + k / leaves_.columns, i) * x(j) * x(k);
      }
    }
  }

  /// The log of the integral of exp(slope u - u curvature u / 2), less a constant. It leaves the
  /// factor, and the slope whitened by it.
  double log_integral(const Matrix& curvature) {
    factor_.compute(curvature);
    if (factor_.info() != Eigen::Success) return kernels::kNotANumber;
    factor_.matrixL().solveInPlace(pull_);
    return pull_.squaredNorm() / 2 - std::log(factor_.matrixLLT().diagonal().prod());
  }

  void integrate_quadratics(const BlockPrior& prior, const Vector& drawn, Index leaf, Index first,
                            Index rows, Vector& added) {
    Matrix curvature = prior.precision;
    for (Index i = first; i < first + rows; ++i) curvature += curvature_of(i);
    const Vector slope =
        slopes_.middleCols(first, rows).rowwise().sum() - prior.precision.lazyProduct(drawn);
    pull_ = slope;
    const double whole = log_integral(curvature);
    auto moves = moves_.middleRows(leaf * leaves_.width, leaves_.width);
    moves = points_.colwise() + pull_;
    for (Index j = leaves_.width; j-- > 0;) {
      for (Index k = j + 1; k < leaves_.width; ++k)
        moves.row(j) -= factor_.matrixLLT()(k, j) * moves.row(k);
      moves.row(j) /= factor_.matrixLLT()(j, j);
    }
    for (Index i = first; i < first + rows; ++i) {
      pull_ = slope - share_of(i) * slopes_.col(i);
      less_ = curvature - share_of(i) * curvature_of(i);
      added[i] = whole - log_integral(less_);
    }
  }

  void add_remainders(const Vector& nuisances, const Matrix& etas, const Eigen::RowVectorXd& values,
                      Vector& added) {
    const Index count = part_.program.rows;
    const Index width = leaves_.width;
    const Index band_first = leaves_.firsts[to_size(band_.first_leaf)];
    RowMatrix quadratics = RowMatrix::Zero(count, points_.cols());
    RowEvaluator::Cells inputs = evaluator_.inputs(part_.program, points_.cols(), nuisances);
    for (Index i = 0; i < count; ++i) {
      const auto moves = moves_.middleRows(field_.firsts(0, part_.first + i) - band_first, width);
      for (Index j = 0; j < width; ++j) {
        auto own = inputs.row(j / leaves_.columns * count + i);
        if (j % leaves_.columns == 0) own.setConstant(etas(j / leaves_.columns, i));
        own += field_.x(j % leaves_.columns, part_.first + i) * moves.row(j);
        quadratics.row(i) += slopes_(j, i) * moves.row(j);
        for (Index k = 0; k < width; ++k)
          quadratics.row(i) -=
              curvatures_(k, i * width + j) / 2 * moves.row(j).cwiseProduct(moves.row(k));
      }
    }
    // A floor keeps the far points, where a row has no density, out of every difference.
    RowMatrix remainders = evaluator_.run().colwise() - values.transpose();
    remainders = (remainders.array() > -1e9).select(remainders, -1e9) - quadratics;
    Vector logs;
    const auto log_total = [&logs](const auto& terms) { return log_sum_exp(logs = terms); };
    for_each_small_leaf([&](Index /*leaf*/, Index first, Index rows) {
      const Eigen::RowVectorXd all =
          log_weights_ + remainders.middleRows(first, rows).colwise().sum();
      const double whole = log_total(all) - log_total(log_weights_);
      for (Index i = first; i < first + rows; ++i) {
        added[i] += whole - log_total(all - share_of(i) * (remainders.row(i) + quadratics.row(i)));
        added[i] += log_total(log_weights_ - share_of(i) * quadratics.row(i));
      }
    });
  }

  const MixedData& data_;
  const EffectsField& field_;
  const Grouping& leaves_;
  const RowBand& band_;
  const RowPart& part_;
  Stencil stencil_;
  RowEvaluator evaluator_;
  RowMatrix points_;
  Eigen::RowVectorXd log_weights_;  ///< Under the standard normal, but for a constant.
  Matrix slopes_;
  Matrix curvatures_;
  RowMatrix moves_;
  Eigen::LLT<Matrix> factor_;
  Vector pull_;
  Matrix less_;
};

bool has_small_leaf(const MixedData& data, const RowBand& band) {
  for (Index leaf = 0; leaf < band.leaves; ++leaf) {
    if (is_small_leaf(data, band.first_leaf + leaf)) return true;
  }
  return false;
}

/// With a column for each draw, and a row for each of the part's rows and outputs, as a program's.
RowMatrix predictors_at(const EffectsField& field, const RowPart& part, const Matrix& unknowns) {
  const Index count = part.program.rows;
  RowMatrix etas(field.outputs * count, unknowns.cols());
  for (Index draw = 0; draw < unknowns.cols(); ++draw) {
    for (Index i = 0; i < etas.rows(); ++i) {
      const Index row = part.first + i % count;
      double eta = field.offset[row];
      for (Index g = 0; const Grouping& own : field.groupings) {
        const Index* source =
            &field.sources[to_size(field.firsts(g++, row) + i / count * own.columns)];
        for (Index c = 0; c < own.columns; ++c)
          eta += field.x(own.first_column + c, row) * unknowns(source[c], draw);
      }
      etas(i, draw) = eta;
    }
  }
  return etas;
}

}  // namespace

void visit_band(const MixedData& data, Index band, const Matrix& unknowns,
                const Pointwise::UseRow& use) {
  if (unknowns.rows() != data.layout.size)
    throw InputError("the fit's draws are not of this model's effects");
  const EffectsField& field = *data.field;
  const RowBand& own = data.rows->bands[to_size(band)];
  RowEvaluator evaluator;
  for (const RowPart& part : own.parts) {
    const RowProgram& program = part.program;
    const RowMatrix etas = predictors_at(field, part, unknowns);
    RowEvaluator::Cells inputs = evaluator.inputs(program, unknowns.cols());
    inputs.topRows(etas.rows()) = etas;
    inputs.bottomRows(program.nuisances) =
        unknowns.middleRows(data.layout.coefficients, program.nuisances);
    RowMatrix logs = evaluator.run();
    const auto places = std::span(field.order).subspan(to_size(part.first), to_size(program.rows));
    for (Index i = 0; const Index place : places) logs.row(i++) /= data.rows->seen.count_of(place);
    if (has_small_leaf(data, own)) {
      LeafRatios ratios(data, own);
      for (Index draw = 0; draw < unknowns.cols(); ++draw)
        logs.col(draw) += ratios.at(
            unknowns.col(draw), etas.col(draw).reshaped(program.rows, field.outputs).transpose());
    }
    for (Index i = 0; const Index place : places) use(place, logs.row(i++));
  }
}

double terms_per_held_out_row(const MixedData& data) {
  const bool integrates = std::ranges::any_of(
      data.rows->bands, [&](const RowBand& own) { return has_small_leaf(data, own); });
  return !integrates ? 2 : data.is_normal() ? 20 : 100;
}

}  // namespace cuelbo::detail
