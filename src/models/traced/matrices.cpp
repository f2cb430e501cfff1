// Small square matrices, as vectors of their rows, and the distributions that use them.
#include "models/traced/matrices.hpp"

#include <numbers>
#include <numeric>

#include "base/require.hpp"

namespace cuelbo {
namespace detail {
namespace {

std::size_t rows_of(const Value& matrix) {
  const auto rows = static_cast<std::size_t>(std::lround(std::sqrt(matrix.size())));
  if (rows * rows == matrix.size() && rows <= kMostMatrixRows) return rows;
  throw InputError(fmt::format("{} has {} elements, so it is not a square matrix of up to {} rows",
                               describe(matrix), matrix.size(), kMostMatrixRows));
}

/// The part of any joins that holds an element, and its place there.
std::pair<const Node*, Index> part_with(const Value& x, std::size_t element) {
  const Node* node = x.node().get();
  auto place = static_cast<Index>(element);
  while (node->kind == Node::Kind::join) {
    auto part = node->arguments.begin();
    while (place >= (*part)->size) place -= (*part++)->size;
    node = part->get();
  }
  return {node, place};
}

/// Refuses what is plainly a covariance. Otherwise it gives 0, or NaN at any draw where it is one.
Value guard_of_root(const Value& root) {
  const std::size_t rows = rows_of(root);
  std::vector<std::int32_t> unseen;
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = i; j < rows; ++j) {
      const auto [part, place] = part_with(root, i * rows + j);
      if (part->is_data() ? (i == j ? !(part->at(place) > 0) : part->at(place) != 0)
                          : i < j && part->size == 1)
        throw InputError(describe(root) +
                         " is not a lower Cholesky factor; give a covariance to cholesky first");
      if (i < j && !part->is_data()) unseen.push_back(static_cast<std::int32_t>(i * rows + j));
    }
  }
  return unseen.empty() ? 0 : sum(0 * sqrt(-abs(gather(root, unseen))));
}

}  // namespace

Unknown make_correlation_root(const Value& free) {
  const auto rows = static_cast<std::size_t>(std::ceil(std::sqrt(2 * free.size())));
  const auto count = static_cast<std::int32_t>(free.size());
  // Each entry is a tanh, 1 or 0, times the sech of each earlier one in its row.
  std::vector<std::int32_t> factors(rows * rows, count + 1);
  std::vector<Value> later;
  std::vector<double> powers;
  for (std::size_t i = 0; i < rows; ++i) {
    factors[i * rows + i] = count;
    for (std::size_t j = 0; j < i; ++j) {
      factors[i * rows + j] = static_cast<std::int32_t>(later.size());
      std::vector<double> after(rows * rows);
      std::fill_n(&after[i * rows + j + 1], i - j, 1);
      later.push_back(traced::data("", after));
      powers.push_back(static_cast<double>(i - j + 1));
    }
  }
  const Value log_sech = free + std::numbers::ln2 - softplus(2 * free);
  return {Unknown::Kind::correlation_root, free,
          gather(traced::join({tanh(free), 1, 0}), factors) * exp(product(later, log_sech)),
          traced::data("", powers) * log_sech};
}

Value correlations_of(const Value& root) {
  const std::size_t rows = rows_of(root);
  std::vector<Value> all;
  for (std::size_t i = 1; i < rows; ++i) {
    for (std::size_t j = 0; j < i; ++j)
      all.push_back(dot(slice(root, i * rows, j + 1), slice(root, j * rows, j + 1)));
  }
  return traced::join(all);
}

}  // namespace detail

namespace traced {

using namespace detail;

Value cholesky(const Value& matrix) {
  const std::size_t rows = rows_of(matrix);
  std::vector<Value> root(rows * rows, 0);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const auto [lower, below] = part_with(matrix, i * rows + j);
      const auto [upper, above] = part_with(matrix, j * rows + i);
      if (lower->is_data() && upper->is_data() &&
          std::abs(lower->at(below) - upper->at(above)) >
              1e-6 * (std::abs(lower->at(below)) + 1e-6))
        throw InputError(describe(matrix) + " is not symmetric");
      Value rest = matrix[i * rows + j];
      for (std::size_t k = 0; k < j; ++k) rest = rest - root[i * rows + k] * root[j * rows + k];
      if (i == j && rest.node()->is_data() && !(rest.node()->at(0) > 0))
        throw InputError(describe(matrix) + " is not positive definite");
      root[i * rows + j] = i == j ? sqrt(rest) : rest / root[j * rows + j];
    }
  }
  return join(root);
}

Distribution multivariate_normal(const std::vector<Value>& means, const Value& root,
                                 const Value& sds) {
  const std::size_t columns = rows_of(root);
  if (means.size() != columns || (sds.size() != 1 && sds.size() != columns)) {
    throw InputError(
        fmt::format("the shapes in a multivariate normal do not match: its root has {} rows, but "
                    "there are {} means and {} sds",
                    columns, means.size(), sds.size()));
  }
  const Value guard = guard_of_root(root);
  const auto log_density = [=](const Value& x) {
    const std::size_t rows = x.size() / columns;
    const auto longest = to_size(common_size(means, "a multivariate normal's means"));
    if (rows * columns != x.size() || (longest > 1 && longest != rows)) {
      throw InputError(fmt::format(
          "the shapes in a multivariate normal do not match: {} has {} elements, which are not {} "
          "columns{}",
          describe(x), x.size(), columns, longest > 1 ? fmt::format(" of {}", longest) : ""));
    }
    std::vector<Value> whitened;
    Value total = 0;
    for (std::size_t i = 0; i < columns; ++i) {
      const Value sd = sds[sds.size() == 1 ? 0 : i];
      Value rest = (slice(x, i * rows, rows) - means[i]) / sd;
      for (std::size_t j = 0; j < i; ++j) rest = rest - root[i * columns + j] * whitened[j];
      const Value diagonal = root[i * columns + i];
      whitened.push_back(rest / diagonal);
      total =
          total - 0.5 * square(whitened[i]) - (log(sd) + log(diagonal) + kernels::kHalfLogTwoPi);
    }
    return sum(total + guard);
  };
  return make_distribution("MultivariateNormal",
                           {{"mean", join(means)}, {"root", root}, {"sd", sds, Must::be_positive}},
                           {Support::Kind::vectors}, log_density);
}

// It is a density of the entries below the factor's diagonal.
Distribution lkj(const Value& eta) {
  if (eta.size() > 1) throw InputError("the eta of an LKJ is one number, not " + describe(eta));
  return make_distribution(
      "LKJ", {{"eta", eta, Must::be_positive}}, {Support::Kind::correlation_root, -1, 1},
      [=](const Value& root) {
        const std::size_t rows = rows_of(root);
        Value total = 0;
        for (std::size_t i = 1; i < rows; ++i) {
          const auto m = static_cast<double>(i);
          const Value shape = eta + (m - 1) / 2;
          total = total +
                  times(2 * eta + (static_cast<double>(rows) - m - 3), log(root[i * rows + i])) -
                  m * ((2 * shape - 1) * std::numbers::ln2 + 2 * lgamma(shape) - lgamma(2 * shape));
        }
        return total;
      });
}

}  // namespace traced
}  // namespace cuelbo
