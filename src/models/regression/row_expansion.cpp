#include "models/regression/row_expansion.hpp"

#include "base/interrupt.hpp"
#include "models/regression/coded_products.hpp"
#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {
namespace {

using kernels::TermRows;
using Products = RowShape::Products;

/// The slope and the mixed derivatives.
constexpr Index kPulls = TermRows::kCurvature;

template <class Visit>
void for_each_chunk(Index rows, Index capacity, const Visit& visit) {
  for (Index chunk = 0; chunk * capacity < rows; ++chunk) {
    allow_interrupt();
    visit(kernels::share_of(chunk, capacity, rows));
  }
}

}  // namespace

kernels::PerExtra<double> prepare_extras(const Regression& regression,
                                         const kernels::PerExtra<double>& logs) {
  kernels::PerExtra<double> prepared{};
  for (int k = 0; k < regression.extras(); ++k)
    prepared[k] = regression.kernel->prepare(k, std::exp(logs[k]));
  return prepared;
}

RowExpansion::RowExpansion(const Regression& regression, Backend& backend)
    : r_(regression),
      backend_(backend),
      dim_(r_.features + r_.extras()),
      design_(r_.coded.empty() ? backend.share(r_.design) : Buffer()),
      shift_(r_.coded.empty() ? backend.share(r_.shift) : Buffer()),
      observed_(backend.share(r_.observed)),
      centres_(backend.allocate(to_size(Workspace::stride_for(r_.rows)) * sizeof(double))),
      scratch_(backend) {}

void RowExpansion::centre_on(const Vector& coefficients) {
  const Backend::InDouble precision(backend_);
  const std::span<const double> values(coefficients.data(), to_size(r_.features));
  scratch_.reset();
  if (!r_.coded.empty()) {
    scratch_.put({centres_.get()}, coded_predictors(r_, values));
    return;
  }
  backend_.run(kernels::CentreRows{{r_.rows, r_.features},
                                   static_cast<double*>(design_.get()),
                                   static_cast<double*>(shift_.get()),
                                   scratch_.copy_of(values),
                                   {centres_.get()}});
}

std::vector<double> RowExpansion::centres() const {
  return scratch_.fetch(static_cast<double*>(centres_.get()), r_.rows);
}

RowTotalsOfTerms RowExpansion::sum(const RowRule& rule, const RowShape& shape) {
  const Backend::InDouble precision(backend_);
  scratch_.reset();
  if (shape.products != Products::none)
    return r_.coded.empty() || shape.whitens ? sum_columns(rule, shape) : sum_codes(rule, shape);
  const Index capacity = std::min(backend_.chunk_draws(TermRows::kCount), r_.rows);
  const kernels::ExpandRows stage = plan(rule, capacity);
  RowTotals terms(scratch_, TermRows::kCount, capacity);
  for_each_chunk(r_.rows, capacity, [&](kernels::Share rows) {
    expand(stage, rows);
    terms.add(rows.count, stage.terms);
  });
  return {as_vector(terms.total())};
}

kernels::ExpandRows RowExpansion::plan(const RowRule& rule, Index capacity) {
  kernels::ExpandRows stage;
  stage.kernel = r_.kernel->compiled;
  stage.node_count = size_of(rule.nodes);
  stage.nodes = scratch_.copy_of<kernels::PredictorNode>(rule.nodes);
  stage.extras_node_count = size_of(rule.extras_nodes);
  stage.extras_nodes = scratch_.copy_of<kernels::ExtrasNode>(rule.extras_nodes);
  stage.least_sd = rule.least_sd;
  stage.concave = rule.concave;
  stage.from_anchors = rule.from_anchors;
  stage.terms = scratch_.batch(TermRows::kCount, capacity);
  return stage;
}

void RowExpansion::expand(kernels::ExpandRows stage, kernels::Share rows) const {
  constexpr Index kTermCost = 4;
  stage.draws = rows.count;
  stage.rows = stage.column_count + kTermCost * stage.node_count * stage.extras_node_count;
  stage.observed = static_cast<double*>(observed_.get()) + 2 * rows.first;
  stage.centres = static_cast<double*>(centres_.get()) + rows.first;
  backend_.run(stage);
}

void RowExpansion::transpose(kernels::Share rows, const kernels::Batch& columns,
                             double* staging) const {
  const double* design = staging;
  if (r_.coded.empty()) {
    design = static_cast<double*>(design_.get()) + rows.first * r_.features;
  } else {
    scratch_.put({staging}, r_.coded.band(to_size(rows.first), to_size(rows.count)));
  }
  backend_.run(kernels::TransposeRows{{rows.count, r_.features}, design, columns});
}

RowTotalsOfTerms RowExpansion::sum_columns(const RowRule& rule, const RowShape& shape) {
  const Index capacity = std::min(backend_.chunk_draws(2 * dim_), r_.rows);
  const bool multiplies = shape.spreads || shape.whitens;
  const bool whole = shape.products == Products::all;
  kernels::ExpandRows stage = plan(rule, capacity);
  const auto zeros = [&](Index rows) {
    const Index stride = Workspace::stride_for(capacity);
    return kernels::Batch{{scratch_.zeros<double>(rows * stride)}, stride};
  };
  const kernels::Batch columns = zeros(dim_);
  stage.weighted = scratch_.batch(dim_, capacity);
  RowTotals terms(scratch_, TermRows::kCount, capacity);
  OuterTotals pulls(scratch_, kPulls, dim_, capacity, false);
  OuterTotals products(scratch_, whole ? dim_ : 1, whole ? dim_ : 1, capacity, true);
  RowTotals diagonal(scratch_, dim_, capacity);
  double* staging = r_.coded.empty() ? nullptr : scratch_.array<double>(capacity * r_.features);
  const kernels::Batch roots = multiplies ? zeros(dim_ + kernels::kMostExtras) : columns;
  const kernels::Reals whitener =
      multiplies ? scratch_.reals(flatten(*shape.whitener)) : kernels::Reals{};

  stage.column_count = dim_;
  stage.columns = shape.whitens ? roots : columns;
  stage.roots = roots;
  stage.root_count = shape.spreads || shape.sds != nullptr ? r_.features : 0;
  if (shape.spreads) stage.couplings = roots.from_row(r_.features, sizeof(double));
  if (shape.sds != nullptr) stage.scales = scratch_.copy_of<double>(flatten(*shape.sds));
  for_each_chunk(r_.rows, capacity, [&](kernels::Share rows) {
    transpose(rows, columns, staging);
    if (multiplies)
      backend_.run(kernels::Multiply{rows.count, dim_, dim_, whitener, true, columns, roots});
    expand(stage, rows);
    terms.add(rows.count, stage.terms);
    pulls.add(rows.count, stage.terms, stage.columns);
    if (whole) {
      products.add(rows.count, stage.weighted, stage.columns);
    } else {
      diagonal.add(rows.count, stage.weighted, stage.columns);
    }
  });
  return {.terms = as_vector(terms.total()),
          .pulls = as_columns(pulls.total(), dim_),
          .products = whole ? Matrix(as_rows(products.total(), dim_).triangularView<Eigen::Lower>())
                            : Matrix(as_vector(diagonal.total()))};
}

RowTotalsOfTerms RowExpansion::sum_codes(const RowRule& rule, const RowShape& shape) {
  const Index capacity = std::min(backend_.chunk_draws(TermRows::kCount), r_.rows);
  kernels::ExpandRows stage = plan(rule, capacity);
  RowTotals terms(scratch_, TermRows::kCount, capacity);
  CodedProducts products(r_, shape);
  if (products.spreads()) {
    stage.root_count = 1;
    stage.roots = scratch_.batch(CodedProducts::kRootRows, capacity);
    stage.couplings = stage.roots.from_row(1, sizeof(double));
  }
  for_each_chunk(r_.rows, capacity, [&](kernels::Share rows) {
    if (products.spreads())
      scratch_.put(stage.roots, CodedProducts::kRootRows, products.roots_of(rows));
    expand(stage, rows);
    terms.add(rows.count, stage.terms);
    products.add(rows, scratch_.fetch(stage.terms, kPulls + 1, rows.count));
  });
  RowTotalsOfTerms totals{as_vector(terms.total())};
  products.finish(totals);
  return totals;
}

}  // namespace cuelbo::detail
