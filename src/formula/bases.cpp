#include "formula/bases.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <Eigen/QR>
#include <algorithm>
#include <unsupported/Eigen/Splines>

#include "base/limits.hpp"
#include "base/memory_limit.hpp"
#include "base/moments.hpp"
#include "cuelbo/error.hpp"
#include "data/factor_builder.hpp"

namespace cuelbo::detail {
namespace {

using Eigen::Index;
using Numbers = std::span<const double>;

std::optional<bool> truth_of_word(const Expression& e) {
  if (e.kind != Expression::Kind::word) return {};
  return e.name == "T" || e.name == "F" ? std::optional(e.name == "T") : truth_of(e.name);
}

Index whole_argument(const Expression& call, std::string_view name, Index otherwise) {
  const Expression* given = call.find_argument(name);
  return given == nullptr ? otherwise : static_cast<Index>(given->value);
}

std::vector<double> listed_numbers(const Expression& call, std::string_view name) {
  std::vector<double> numbers;
  if (const Expression* given = call.find_argument(name)) {
    for (const Expression& item : given->items()) numbers.push_back(item.value);
  }
  std::ranges::sort(numbers);
  return numbers;
}

bool is_raw(const Expression& poly) {
  const Expression* raw = poly.find_argument("raw");
  return raw != nullptr && truth_of_word(*raw) == true;
}

[[noreturn]] void refuse_basis(const Expression& call, std::string_view problem) {
  throw InputError(fmt::format("{}: {}", label_of(call), problem));
}

/// At evenly spaced shares, with both ends, by R's default rule.
std::vector<double> even_quantiles(Numbers sorted, Index count) {
  std::vector<double> all;
  for (Index i = 0; i < count; ++i) {
    const double place =
        static_cast<double>(i * (std::ssize(sorted) - 1)) / static_cast<double>(count - 1);
    const auto below = static_cast<std::size_t>(place);
    all.push_back(std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                            place - std::floor(place)));
  }
  return all;
}

/// The centre, then the divisor.
std::vector<double> learn_scale(const Expression& call, Numbers x) {
  const auto chosen = [&](std::string_view name, double usual, double none) {
    const Expression* given = call.find_argument(name);
    if (given == nullptr) return usual;
    const std::optional<bool> wanted = truth_of_word(*given);
    return !wanted ? given->value : *wanted ? usual : none;
  };
  const Moments own = column_moments(x, 1)[0];
  const double centre = chosen("center", own.mean, 0);
  const auto n = static_cast<double>(x.size());
  const double divisor = chosen(
      "scale", std::hypot(own.sd, (own.mean - centre) * std::sqrt(n / std::max(n - 1, 1.0))), 1);
  if (!(divisor > 0)) refuse_basis(call, "it has one value in every row used, so it has no scale");
  return {centre, divisor};
}

/// The orthonormal polynomials' three-term recurrence: the root of the number of rows, and then a
/// centre and a norm for each degree. With `learning`, it finds those.
RowMatrix orthonormal_polynomials(Numbers x, std::vector<double>& recurrence, bool learning) {
  RowMatrix all(std::ssize(x), std::ssize(recurrence) / 2);
  Eigen::ArrayXd before = Eigen::ArrayXd::Zero(all.rows());
  Eigen::ArrayXd now = before + 1 / recurrence[0];
  for (Index degree = 0; degree < all.cols(); ++degree) {
    double* own = recurrence.data() + 2 * degree;
    if (learning) own[1] = (as_vector(x).array() * now.square()).sum();
    before = (as_vector(x).array() - own[1]) * now - own[0] * before;
    if (learning) own[2] = before.matrix().blueNorm();
    before /= own[2];
    before.swap(now);
    all.col(degree) = now;
  }
  return all;
}

Index spline_degree(const Expression& call) { return whole_argument(call, "degree", 3); }

/// The knots in order, with the two boundaries.
std::vector<double> learn_knots(const Expression& call, std::vector<double> sorted) {
  std::vector<double> ends = listed_numbers(call, "Boundary.knots");
  if (ends.empty()) ends = {sorted.front(), sorted.back()};
  std::vector<double> knots = listed_numbers(call, "knots");
  const Index least = call.name == "ns" ? 1 : spline_degree(call);
  std::erase_if(sorted, [&](double x) { return x < ends[0] || x > ends[1]; });
  if (sorted.empty()) refuse_basis(call, "no row lies between its boundary knots");
  if (knots.empty()) {
    knots = even_quantiles(sorted, whole_argument(call, "df", least) - least + 2);
    knots = {knots.begin() + 1, knots.end() - 1};
  }
  knots.insert(knots.begin(), ends[0]);
  knots.push_back(ends[1]);
  if (std::ranges::adjacent_find(knots, std::greater_equal()) != knots.end()) {
    refuse_basis(call, fmt::format("its knots must rise, but with the boundaries they are {}; use "
                                   "fewer df, or give knots=c(...)",
                                   fmt::join(knots, ", ")));
  }
  return knots;
}

/// With no column for the first B-spline, whose place the intercept takes. Beyond the boundaries a
/// natural spline is straight, and any other keeps its last polynomial.
RowMatrix splines(const Expression& call, Numbers x) {
  using Spline = Eigen::Spline<double, 1>;
  const std::vector<double>& own = call.learned;
  const Index degree = spline_degree(call);
  const Index width = std::ssize(own) + degree - 2;
  Spline::KnotVectorType knots(std::ssize(own) + 2 * degree);
  for (Index i = 0; i < knots.size(); ++i)
    knots[i] = own[static_cast<std::size_t>(std::clamp<Index>(i - degree, 0, std::ssize(own) - 1))];
  const auto at = [&](double u, Index derivative) -> Vector {
    Vector all = Vector::Zero(width + 1);
    all.segment(Spline::Span(u, degree, knots) - degree, degree + 1) =
        Spline::BasisFunctionDerivatives(u, derivative, degree, knots).row(derivative).transpose();
    return all.tail(width);
  };
  const bool natural = call.name == "ns";
  RowMatrix all(std::ssize(x), width);
  for (Index i = 0; const double u : x) {
    const double inside = natural ? std::clamp(u, own.front(), own.back()) : u;
    all.row(i) = at(inside, 0);
    if (inside != u) all.row(i) += (u - inside) * at(inside, 1);
    ++i;
  }
  if (!natural) return all;
  Matrix bends(width, 2);
  bends << at(own.front(), 2), at(own.back(), 2);
  return all * Matrix(bends.householderQr().householderQ()).rightCols(width - 2);
}

/// Natural cubic splines, whose coefficients' sum of squares is the integral of f''^2 (Green and
/// Silverman 1994). Each starts as a hat function at an inner knot, integrated twice.
RowMatrix wiggles(Numbers knots, Numbers x) {
  const Index width = std::ssize(knots) - 2;
  const double range = knots.back() - knots.front();
  const Eigen::ArrayXd t = (as_vector(knots).array() - knots.front()) / range;
  const Eigen::ArrayXd u = (as_vector(x).array() - knots.front()) / range;
  Matrix overlaps = Matrix::Zero(width, width);
  Matrix all(width, u.size());
  for (Index j = 0; j < width; ++j) {
    const double a = t[j];
    const double b = t[j + 1];
    const double c = t[j + 2];
    overlaps(j, j) = (c - a) / 3;
    if (j > 0) overlaps(j, j - 1) = (b - a) / 6;
    all.row(j) =
        (u < b).select((u - a).max(0).cube() / (6 * (b - a)),
                       (c - a) / 2 * (u - (a + b + c) / 3) + (c - u).max(0).cube() / (6 * (c - b)));
  }
  overlaps.llt().matrixL().solveInPlace(all);
  return all.transpose();
}

/// What a smooth keeps: its k knots, the centre of its rows, its size, and then each wiggle's mean
/// and slope. Without those, the wiggles are free of any line and have a mean square of 1.
RowMatrix smooth(Numbers x, std::vector<double>& own, bool learning) {
  const Index width = (std::ssize(own) - 4) / 3;
  RowMatrix all = wiggles({own.data(), static_cast<std::size_t>(width + 2)}, x);
  double* rest = own.data() + width + 2;
  Eigen::Map<Eigen::RowVectorXd> means(rest + 2, width);
  Eigen::Map<Eigen::RowVectorXd> slopes(rest + 2 + width, width);
  if (learning) rest[0] = as_vector(x).mean();
  const Vector line = (as_vector(x).array() - rest[0]) / (rest[-1] - own[0]);
  if (learning) means = all.colwise().mean();
  all.rowwise() -= means;
  if (learning) slopes = line.transpose() * all / line.squaredNorm();
  all -= line * slopes;
  if (learning) rest[1] = all.norm() / std::sqrt(all.rows());
  return all / rest[1];
}

}  // namespace

bool is_basis(const Expression& call) {
  return call.is_call_of("poly") || call.is_call_of("ns") || call.is_call_of("bs") ||
         call.is_call_of("s");
}

std::string fault_in_arguments(const Expression& call) {
  if (call.is_call_of("relevel") && call.operands[1].items().size() != 1)
    return "ref must be one level";
  if (!learns(call)) return "";
  const auto is_number = [](const Expression& e) { return e.kind == Expression::Kind::number; };
  constexpr auto kMost = static_cast<double>(kMaxBasisColumns);
  for (const Expression& given : std::span(call.operands).subspan(1)) {
    const std::string& name = given.argument;
    const std::string lead = fmt::format("{} of {}() must be", name, call.name);
    if (name == "raw" || call.name == "scale") {
      if (!truth_of_word(given) && (name == "raw" || !is_number(given)))
        return lead + (name == "raw" ? " TRUE or FALSE" : " TRUE, FALSE or a number");
    } else if (name.ends_with("knots")) {
      const bool inner = name == "knots";
      if (!std::ranges::all_of(given.items(), is_number) ||
          (inner ? given.items().size() > kMaxBasisColumns : given.items().size() != 2))
        return fmt::format("{} {} numbers, as in c(1, 2)", lead,
                           inner ? fmt::format("up to {}", kMost) : "two");
    } else {
      const double most = name == "degree" ? 20 : kMost;
      const Expression* degree = call.find_argument("degree");
      const double least = name == "k"                         ? 3
                           : name != "df" || call.name != "bs" ? 1
                           : degree != nullptr                 ? degree->value
                                                               : 3;
      if (!is_number(given) || given.value != std::floor(given.value) || given.value < least ||
          given.value > most)
        return fmt::format("{} a whole number from {} to {}", lead, least, most);
    }
  }
  const bool has_both =
      call.find_argument("df") != nullptr && call.find_argument("knots") != nullptr;
  return has_both ? "give df or knots, and not both" : "";
}

std::vector<double> learn_basis(const Expression& call, Numbers x) {
  if (call.name == "scale") return learn_scale(call, x);
  std::vector<double> sorted(x.begin(), x.end());
  std::ranges::sort(sorted);
  std::vector<double> distinct;
  std::ranges::unique_copy(sorted, std::back_inserter(distinct));
  const auto require_distinct = [&](Index least) {
    if (std::ssize(distinct) >= least) return;
    refuse_basis(call, fmt::format("it needs {} distinct values of {}, and the rows have {}", least,
                                   label_of(call.operands[0]), distinct.size()));
  };
  std::vector<double> learned;
  if (call.name == "poly") {
    const Index degree = whole_argument(call, "degree", 1);
    require_distinct(degree + 1);
    learned.assign(static_cast<std::size_t>(2 * degree + 1), std::sqrt(x.size()));
    orthonormal_polynomials(x, learned, true);
  } else if (call.name == "s") {
    constexpr Index kUsualKnots = 20;
    const Index knots =
        whole_argument(call, "k", std::clamp<Index>(std::ssize(distinct), 3, kUsualKnots));
    require_distinct(knots);
    learned = even_quantiles(distinct, knots);
    learned.resize(static_cast<std::size_t>(3 * knots - 2));
    smooth(x, learned, true);
  } else {
    require_distinct(whole_argument(call, "df", call.name == "ns" ? 1 : spline_degree(call)) + 1);
    learned = learn_knots(call, std::move(sorted));
  }
  return learned;
}

std::size_t basis_width(const Expression& call) {
  const std::vector<double>& own = call.learned;
  const std::size_t size = own.size();
  // A saved design may hold anything.
  const bool sound = fault_in_arguments(call).empty() && size >= 2 &&
                     size <= 4 * kMaxBasisColumns &&
                     (call.name == "poly" ? size % 2 == 1
                      : call.name == "s"  ? size % 3 == 1 && size >= 7
                                          : call.name == "scale" || std::ranges::is_sorted(own));
  if (!sound) refuse_basis(call, "what it learned from the fitted rows is damaged");
  if (call.name == "scale") return 1;
  if (call.name == "poly") return size / 2;
  if (call.name == "s") return (size - 4) / 3;
  return call.name == "ns" ? size - 1 : size + static_cast<std::size_t>(spline_degree(call)) - 2;
}

RowMatrix evaluate_basis(const Expression& call, Numbers x) {
  const auto width = static_cast<Index>(basis_width(call));
  require_memory(2 * x.size() * static_cast<std::size_t>(width), label_of(call));
  std::vector<double> own = call.learned;
  if (call.name == "scale") return (as_vector(x).array() - own[0]) / own[1];
  if (call.name == "s") return smooth(x, own, false);
  if (call.name != "poly") return splines(call, x);
  if (!is_raw(call)) return orthonormal_polynomials(x, own, false);
  return RowMatrix::NullaryExpr(std::ssize(x), width, [&](Index i, Index j) {
    return std::pow(x[static_cast<std::size_t>(i)], j + 1);
  });
}

}  // namespace cuelbo::detail
