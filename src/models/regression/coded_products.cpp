#include "models/regression/coded_products.hpp"

#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kCurvature = kernels::TermRows::kCurvature;

}  // namespace

std::vector<double> coded_predictors(const Regression& regression,
                                     std::span<const double> coefficients) {
  const CodedMatrix& x = regression.coded;
  const double shared = as_vector(x.common).dot(as_vector(coefficients.first(x.common.size())));
  std::vector<double> predictors(regression.shift.size());
  for (std::size_t i = 0; i < predictors.size(); ++i) {
    double sum = shared;
    x.for_each_excess(i, [&](Index j, double excess) { sum += excess * coefficients[to_size(j)]; });
    predictors[i] = sum + regression.shift[i];
  }
  return predictors;
}

CodedProducts::CodedProducts(const Regression& regression, const RowShape& shape)
    : x_(regression.coded),
      whole_(shape.products == RowShape::Products::all),
      common_(Vector::Zero(regression.features + regression.extras())),
      couplings_(Matrix::Zero(kernels::kMostExtras, regression.features)),
      sums_(Matrix::Zero(kCurvature + 1, common_.size())),
      products_(Matrix::Zero(common_.size(), whole_ ? common_.size() : 1)) {
  const Index p = regression.features;
  common_.head(p) = as_vector(x_.common);
  if (shape.spreads) {
    covariance_ = gram_of(shape.whitener->topLeftCorner(p, p));
    with_common_ = covariance_ * common_.head(p);
    couplings_.topRows(regression.extras()) =
        shape.whitener->bottomLeftCorner(regression.extras(), p);
  } else if (shape.sds != nullptr) {
    covariance_ = shape.sds->head(p).cwiseAbs2();
    with_common_ = covariance_.col(0).cwiseProduct(common_.head(p));
  }
}

std::vector<double> CodedProducts::roots_of(kernels::Share rows) const {
  const auto common = as_vector(x_.common);
  const double shared_variance = common.dot(with_common_);
  const Vector shared_couplings = couplings_ * common;
  std::vector<double> roots(to_size(kRootRows * rows.count));
  for (Index i = 0; i < rows.count; ++i) {
    const std::size_t row = to_size(rows.first + i);
    double* own = roots.data() + i * kRootRows;
    double variance = shared_variance;
    std::ranges::copy(shared_couplings, own + 1);
    x_.for_each_excess(row, [&](Index j, double excess) {
      double with_row = 2 * with_common_[j];
      if (covariance_.cols() == 1) {
        with_row += covariance_(j, 0) * excess;
      } else {
        x_.for_each_excess(row, [&](Index k, double e) { with_row += covariance_(k, j) * e; });
      }
      variance += excess * with_row;
      for (Index k = 0; k < kernels::kMostExtras; ++k) own[1 + k] += couplings_(k, j) * excess;
    });
    own[0] = std::sqrt(std::max(variance, 0.0));
  }
  return roots;
}

void CodedProducts::add(kernels::Share rows, std::span<const double> terms) {
  for (Index i = 0; i < rows.count; ++i) {
    const std::size_t row = to_size(rows.first + i);
    const double* own = terms.data() + i * (kCurvature + 1);
    x_.for_each_excess(row, [&](Index j, double excess) {
      for (Index t = 0; t <= kCurvature; ++t) sums_(t, j) += own[t] * excess;
      const double weighted = own[kCurvature] * excess;
      if (!whole_) {
        products_(j, 0) += weighted * excess;
        return;
      }
      x_.for_each_excess(row, [&](Index k, double other) {
        if (k <= j) products_(j, k) += weighted * other;
      });
    });
  }
}

void CodedProducts::finish(RowTotalsOfTerms& totals) {
  totals.pulls =
      sums_.topRows(kCurvature).transpose() + common_ * totals.terms.head(kCurvature).transpose();
  const Vector half = sums_.row(kCurvature).transpose() + totals.of(kCurvature) / 2 * common_;
  if (whole_) {
    for (Index j = 0, rest = common_.size(); rest > 0; ++j, --rest)
      products_.col(j).tail(rest) += half[j] * common_.tail(rest) + common_[j] * half.tail(rest);
  } else {
    products_.col(0) += 2 * half.cwiseProduct(common_);
  }
  totals.products = std::move(products_);
}

}  // namespace cuelbo::detail
