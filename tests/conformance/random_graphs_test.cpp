// Each random expression is recorded, and also worked out with libm at a point and around it.
#include <algorithm>
#include <numbers>
#include <numeric>
#include <random>

#include "conformance/conformance.hpp"
#include "estimate/points.hpp"

namespace cuelbo::test {
namespace {

using traced::Value;

constexpr double kStep = 1e-5;

struct Twin {
  Value value;
  std::vector<Values> plain;  ///< At the point, then a step each way along each coordinate.

  [[nodiscard]] double at(std::size_t point, std::size_t i) const {
    return plain[point][value.size() == 1 ? 0 : i];
  }
};

struct Function {
  Value (*traced)(const Value&, const Value&);
  double (*plain)(double, double);
};

// Each keeps its result near the size of its arguments.
#define CUELBO_BOTH(expression)                                                 \
  Function {                                                                    \
    [](const Value& a, [[maybe_unused]] const Value& b) { return expression; }, \
        [](double a, [[maybe_unused]] double b) { return expression; }          \
  }

double square(double x) { return x * x; }
double softplus(double x) { return std::log1p(std::exp(x)); }
double inv_logit(double x) { return 1 / (1 + std::exp(-x)); }
double logit(double p) { return std::log(p / (1 - p)); }
double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normal_log_cdf(double x) { return std::log(normal_cdf(x)); }
double log_add_exp(double a, double b) { return std::log(std::exp(a) + std::exp(b)); }
double where(bool condition, double a, double b) { return condition ? a : b; }
using std::abs, std::max, std::min;

constexpr Function kFunctions[] = {CUELBO_BOTH((a + b) / 2),
                                   CUELBO_BOTH(a - b),
                                   CUELBO_BOTH(a * tanh(b)),
                                   CUELBO_BOTH(a / (1 + square(b))),
                                   CUELBO_BOTH(-a),
                                   CUELBO_BOTH(sqrt(1 + a * a)),
                                   CUELBO_BOTH(abs(a + 0.123)),
                                   CUELBO_BOTH(exp(sin(a))),
                                   CUELBO_BOTH(expm1(cos(a))),
                                   CUELBO_BOTH(log(softplus(a) + 0.5)),
                                   CUELBO_BOTH(log1p(inv_logit(a))),
                                   CUELBO_BOTH(atan(a) + b),
                                   CUELBO_BOTH(lgamma(2 + sin(a))),
                                   CUELBO_BOTH(logit(0.1 + 0.8 * normal_cdf(a))),
                                   CUELBO_BOTH(normal_log_cdf(tanh(a))),
                                   CUELBO_BOTH(log_add_exp(a, b)),
                                   CUELBO_BOTH(log_add_exp(a, a)),
                                   CUELBO_BOTH(pow(1.5 + sin(a), tanh(b))),
                                   CUELBO_BOTH(pow(tanh(a), 3)),
                                   CUELBO_BOTH(pow(2 + cos(a), -2)),
                                   CUELBO_BOTH(max(a, b + 0.0371) - min(a, 0.517)),
                                   CUELBO_BOTH(where(a > 0.213, log(a), b)),
                                   CUELBO_BOTH(a * (b <= 0.377) + (a >= 0.931))};

class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed) : engine_(seed), z_(numbers(7)) {
    std::size_t first = 0;
    for (const std::size_t size : {1, 2, 4}) {
      Twin twin{builder_.real("u" + std::to_string(size), size), {}};
      for (std::size_t point = 0; point <= 2 * z_.size(); ++point) {
        Values z = z_;
        if (point > 0) z[(point - 1) / 2] += point % 2 == 1 ? kStep : -kStep;
        twin.plain.emplace_back(z.begin() + static_cast<std::ptrdiff_t>(first),
                                z.begin() + static_cast<std::ptrdiff_t>(first + size));
      }
      first += size;
      pool_.push_back(twin);
    }
    for (int step = 0; step < 40; ++step) pool_.push_back(grow());
    totals_.resize(2 * z_.size() + 1);
    for (std::size_t i = 0; i < pool_.size(); ++i) {
      if (i < 3 || i + 1 == pool_.size() || below(3) == 0) add_term(pool_[i]);
    }
  }

  [[nodiscard]] Model model() const { return builder_.build(); }
  [[nodiscard]] const Values& point() const { return z_; }
  [[nodiscard]] double value() const { return totals_[0]; }
  [[nodiscard]] double slope(std::size_t i) const {
    return (totals_[2 * i + 1] - totals_[2 * i + 2]) / (2 * kStep);
  }
  [[nodiscard]] double size() const { return size_; }

 private:
  std::size_t below(std::size_t count) { return engine_() % count; }
  std::size_t length() { return std::array<std::size_t, 5>{1, 2, 4, 67, 300}[below(5)]; }

  Values numbers(std::size_t count) {
    Values values(count);
    for (double& x : values) x = std::normal_distribution<double>()(engine_);
    return values;
  }

  /// `element(point, i)` gives the plain values.
  template <class F>
  Twin twin(const Value& value, const F& element) const {
    Twin made{value, std::vector<Values>(2 * z_.size() + 1, Values(value.size()))};
    for (std::size_t point = 0; point < made.plain.size(); ++point) {
      for (std::size_t i = 0; i < value.size(); ++i) made.plain[point][i] = element(point, i);
    }
    return made;
  }

  Twin column(std::size_t size) {
    const Values x = numbers(size);
    return twin(traced::data("x", x), [&](std::size_t, std::size_t i) { return x[i]; });
  }

  Twin partner_of(const Twin& a) {
    const Twin& b = pool_[below(pool_.size())];
    if (b.value.size() == a.value.size() || b.value.size() == 1 || a.value.size() == 1) return b;
    return column(a.value.size());
  }

  Twin grow() {
    const Twin a = pool_[below(2) == 0 ? pool_.size() - 1 : below(pool_.size())];
    const std::size_t n = a.value.size();
    const auto total = [&](std::size_t point, const auto& f) {
      return std::transform_reduce(a.plain[point].begin(), a.plain[point].end(), 0.0, std::plus(),
                                   f);
    };
    const std::size_t choice = below(14);
    if (choice == 0) {
      return twin(sum(a.value) / static_cast<double>(n), [&](std::size_t p, std::size_t) {
        return total(p, std::identity()) / static_cast<double>(n);
      });
    }
    if (choice == 1) {
      return twin(log_sum_exp(a.value), [&](std::size_t p, std::size_t) {
        return std::log(total(p, [](double x) { return std::exp(x); }));
      });
    }
    if (choice == 2 || choice == 3) {
      Values indices(length());
      for (double& index : indices) index = static_cast<double>(below(n));
      return twin(a.value[traced::data("g", indices)], [&](std::size_t p, std::size_t i) {
        return a.at(p, static_cast<std::size_t>(indices[i]));
      });
    }
    const Twin b = partner_of(a);
    if (choice == 4 && n < 300) {
      return twin(traced::join({a.value, b.value}), [&](std::size_t p, std::size_t i) {
        return i < n ? a.at(p, i) : b.at(p, i - n);
      });
    }
    if (choice == 5 && n < 100) return multiplied(a);
    const Function& f = kFunctions[below(std::size(kFunctions))];
    return twin(f.traced(a.value, b.value),
                [&](std::size_t p, std::size_t i) { return f.plain(a.at(p, i), b.at(p, i)); });
  }

  Twin multiplied(const Twin& a) {
    const std::size_t rows = length();
    const auto n = static_cast<double>(a.value.size());
    std::vector<Twin> matrix;
    std::vector<Value> columns;
    columns.reserve(a.value.size());
    for (std::size_t j = 0; j < a.value.size(); ++j)
      columns.push_back(matrix.emplace_back(column(rows)).value / n);
    return twin(product(columns, a.value), [&](std::size_t p, std::size_t i) {
      double sum = 0;
      for (std::size_t j = 0; j < matrix.size(); ++j) sum += matrix[j].at(p, i) * a.at(p, j) / n;
      return sum;
    });
  }

  void add_term(const Twin& term) {
    if (totals_[0] == 0 || term.value.size() < 5) {
      builder_.prior(term.value);
    } else {
      builder_.observe(column(term.value.size()).value, term.value);
    }
    for (std::size_t p = 0; p < totals_.size(); ++p)
      totals_[p] += std::reduce(term.plain[p].begin(), term.plain[p].end());
    for (const double x : term.plain[0]) size_ += 1 + std::abs(x);
  }

  std::mt19937_64 engine_;
  Values z_;
  traced::Builder builder_;
  std::vector<Twin> pool_;
  Values totals_;
  double size_ = 0;
};

TEST_P(Conformance, RandomGraphsMatchLibmAndFiniteDifferences) {
  for (std::uint64_t seed = 0; seed < (on_gpu() ? 4U : 150U); ++seed) {
    const RandomGraph graph(seed + (single() ? 1000 : 0));
    const Model model = graph.model();
    const Values still(graph.point().size());
    const detail::PointValues ours = evaluate_points(session(), model, graph.point(), still, true);
    ASSERT_NEAR(ours.log_densities[0], graph.value(), tolerance(graph.size())) << "seed " << seed;
    for (std::size_t i = 0; i < still.size(); ++i) {
      ASSERT_NEAR(ours.gradients[i], graph.slope(i), (single() ? 1e-5 : 1e-8) * graph.size())
          << "seed " << seed;
    }
    if (slow() && seed > 0) continue;
    ASSERT_NEAR(evaluate_points(session(), model, graph.point(), still, false).log_densities[0],
                graph.value(), tolerance(graph.size()));
  }
}

}  // namespace
}  // namespace cuelbo::test
