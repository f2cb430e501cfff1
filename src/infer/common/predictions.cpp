// A new observation's interval comes from the likelihood's distribution function, averaged over a
// quadrature for the linear predictor and the extras. Simulated responses would be far noisier.
#include "infer/common/predictions.hpp"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <numeric>

#include "base/hermite.hpp"
#include "base/random.hpp"
#include "formula/likelihood_traits.hpp"
#include "infer/common/cumulatives.hpp"
#include "infer/common/quantiles.hpp"

namespace cuelbo::detail {
namespace {

/// The trapezoid rule, for a function that rises steeply somewhere.
NormalRule even_rule(int half) {
  constexpr double kReach = 4.2;
  NormalRule rule;
  for (int i = -half; i <= half; ++i) {
    const double z = rule.points.emplace_back(kReach * i / half);
    rule.weights.push_back(std::exp(-z * z / 2));
  }
  rule.weights = flatten(as_vector(rule.weights) / as_vector(rule.weights).sum());
  return rule;
}

class RowPredictor {
 public:
  RowPredictor(const RowDraws& draws, double coverage)
      : d_(draws), law_(*draws.law), traits_(law_.traits), reach_(sds_covering(coverage)) {
    std::vector<DrawnQuantiles> logs;
    double widest = 0;
    for (Index k = 0; const ResponseLaw::NamedExtra& extra : law_.extras) {
      const Vector free =
          draws.extras.row(k++).unaryExpr([&](double x) { return extra.support.unconstrain(x); });
      widest = std::max(widest, logs.emplace_back(free, d_.weights, d_.ess).sd);
    }
    const NormalRule rule = gauss_hermite(widest < 0.01 ? 1 : widest < 0.15 ? 3 : 7);
    // Each extra has an axis of its own, and the first node is the centre.
    extras_.push_back({});
    for (std::size_t k = 0; const DrawnQuantiles& own : logs) {
      std::vector<ExtrasNode> grown;
      for (std::size_t n = 0; n < rule.points.size(); ++n) {
        for (ExtrasNode node : extras_) {
          node.weight *= rule.weights[n];
          node.values.push_back(law_.extras[k].support.constrain(own.at(rule.points[n])));
          grown.push_back(node);
        }
      }
      extras_ = std::move(grown);
      ++k;
    }
    const std::vector<double> probe(logs.size(), 0.4);
    mean_needs_extras_ = law_.mean(0.3, probe.data()) != kernels::inverse_link(traits_.link, 0.3);
  }

  [[nodiscard]] Vector predict(Index row) const {
    const Vector etas = d_.predictors(row);
    const double trials = d_.trials.empty() ? 1 : d_.trials[to_size(row)];
    const DrawnQuantiles predictor(etas, d_.weights, d_.ess);
    Vector line = Vector::Constant(6, kernels::kNotANumber);
    if (!std::isfinite(predictor.mean)) return line;
    if (traits_.link == Link::identity && !mean_needs_extras_) {
      line.head(4) << predictor.mean, predictor.sd, predictor.at(-reach_), predictor.at(reach_);
    } else {
      line.head(4) = trials * summarise_means(etas, predictor);
    }
    line[1] /= std::sqrt(d_.ess);
    const double tail = normal_below(-reach_);
    if (traits_.support.takes_trials && trials <= 1) {
      line.tail(2) << (1 - line[0] >= tail ? 0 : 1), (line[0] > tail ? 1 : 0);
    } else if (line.head(4).allFinite()) {
      const Mixture mixture{*this, nodes_for(predictor, trials), trials, predictor};
      line.tail(2) << mixture.quantile(tail), mixture.quantile(1 - tail);
    }
    return line;
  }

 private:
  struct ExtrasNode {
    double weight = 1;
    std::vector<double> values{};
  };

  /// The distribution of a new response.
  struct Mixture {
    const RowPredictor& of;
    NormalRule nodes;  ///< Of the linear predictor itself.
    double trials;
    const DrawnQuantiles& predictor;

    [[nodiscard]] double below(double y) const {
      double total = 0;
      for (const ExtrasNode& extras : of.extras_) {
        for (std::size_t n = 0; n < nodes.points.size(); ++n) {
          total += extras.weight * nodes.weights[n] *
                   of.law_.cdf(y, nodes.points[n], extras.values.data(), trials, of.cumulatives_);
        }
      }
      return total;
    }

    /// It searches in the response, or in its logarithm or logit if it is continuous and bounded.
    [[nodiscard]] double quantile(double share) const {
      constexpr int kMostDoublings = 60;
      const LikelihoodTraits& traits = of.traits_;
      const bool whole = traits.support.whole;
      const Interval range = whole ? kAnyNumber : Interval{traits.support.low, traits.support.high};
      const double most = traits.support.takes_trials ? trials : traits.support.high;
      const auto excess = [&](double t) {
        return (whole && t < 0 ? 0 : whole && t >= most ? 1 : below(range.constrain(t))) - share;
      };
      const double centre = of.typical(predictor, trials);
      double near = range.unconstrain(centre);
      double step =
          whole ? std::ceil(std::sqrt(centre + 1))
                : 2 * std::hypot(predictor.sd, traits.has_scale() ? of.extras_[0].values[0] : 0.3);
      double at_near = excess(near);
      if (at_near >= 0) step = -step;
      double far = near + step;
      double at_far = excess(far);
      for (int i = 0; (at_far >= 0) == (at_near >= 0); ++i) {
        if (i == kMostDoublings) return kernels::kNotANumber;
        near = std::exchange(far, far + (step *= 2));
        at_near = std::exchange(at_far, excess(far));
      }
      if (far < near) {
        std::swap(near, far);
        std::swap(at_near, at_far);
      }
      if (whole) {
        while (far - near > std::max(1.0, 1e-9 * far)) {
          const double middle = std::floor((near + far) / 2);
          (excess(middle) >= 0 ? far : near) = middle;
        }
        return far;
      }
      std::uintmax_t steps = 40;
      const double enough = 1e-5 * (far - near);
      const auto [low, high] = boost::math::tools::toms748_solve(
          excess, near, far, at_near, at_far,
          [enough](double a, double b) { return b - a <= enough; }, steps, InDouble());
      return range.constrain((low + high) / 2);
    }
  };

  /// The mean, the sd and the interval of the response's mean.
  [[nodiscard]] Vector summarise_means(const Vector& etas, const DrawnQuantiles& predictor) const {
    // A defensive draw of next to no weight can have a mean that is vast enough to swamp the rest.
    constexpr double kLeastShare = 1e-4;
    Index heaviest = 0;
    d_.weights.maxCoeff(&heaviest);
    const Vector means = Vector::NullaryExpr(etas.size(), [&](Index draw) {
      const Index i =
          d_.weights[draw] * static_cast<double>(etas.size()) < kLeastShare ? heaviest : draw;
      return law_.mean(etas[i], d_.extras.data() + i * d_.extras.rows());
    });
    Vector line(4);
    line[0] = d_.weights.dot(means);
    line[1] = (d_.weights.array().sqrt() * (means.array() - line[0])).matrix().stableNorm();
    if (mean_needs_extras_) {
      // Every such mean is positive.
      const DrawnQuantiles own(means.array().log(), d_.weights, d_.ess);
      line.tail(2) << std::exp(own.at(-reach_)), std::exp(own.at(reach_));
    } else {
      line.tail(2) << kernels::inverse_link(traits_.link, predictor.at(-reach_)),
          kernels::inverse_link(traits_.link, predictor.at(reach_));
    }
    return line;
  }

  /// A value in the middle of the response's distribution.
  [[nodiscard]] double typical(const DrawnQuantiles& predictor, double trials) const {
    const double y =
        trials * traits_.untransform(kernels::inverse_link(traits_.link, predictor.at(0)));
    if (!traits_.support.whole)
      return std::clamp(y, traits_.support.low + 1e-300, std::nextafter(traits_.support.high, 0.0));
    return std::min(std::floor(y),
                    traits_.support.takes_trials ? trials - 1 : traits_.support.high);
  }

  /// The more that the predictor's doubt outweighs the noise, the more nodes it needs.
  [[nodiscard]] NormalRule nodes_for(const DrawnQuantiles& predictor, double trials) const {
    const auto below = [&, y = typical(predictor, trials)](double sds) {
      return law_.cdf(y, predictor.at(sds), extras_[0].values.data(), trials, cumulatives_);
    };
    const double change = std::abs(below(1) - below(-1));
    const double bend = traits_.link == Link::identity ? 0 : predictor.sd;
    NormalRule nodes = rules_[change < 0.25 && bend < 0.3  ? 0
                              : change < 0.7 && bend < 1   ? 1
                              : change < 0.999 && bend < 3 ? 2
                                                           : 3];
    for (double& point : nodes.points) point = predictor.at(point);
    return nodes;
  }

  const RowDraws& d_;
  const ResponseLaw& law_;
  const LikelihoodTraits& traits_;
  bool mean_needs_extras_ = false;
  double reach_;
  const kernels::Cumulatives& cumulatives_ = standard_cumulatives();
  std::vector<ExtrasNode> extras_;
  std::array<NormalRule, 4> rules_{gauss_hermite(3), even_rule(6), even_rule(16), even_rule(60)};
};

/// With a column for each row.
Matrix predict_each(Backend& backend, Index size, Index rows,
                    const std::function<Vector(Index)>& predict) {
  constexpr Index kRowsInJob = 8;
  Matrix lines(size, rows);
  backend.side_by_side(kernels::ceil_div(rows, kRowsInJob), [&](Index job) {
    const auto [first, count] = kernels::share_of(job, kRowsInJob, rows);
    for (Index row = first; row < first + count; ++row) lines.col(row) = predict(row);
  });
  return lines;
}

Table predict_classes(Backend& backend, const RowDraws& draws, Index rows) {
  const Matrix nuisances = draws.extras.transpose();
  const Matrix lines = predict_each(backend, 2 + size_of(draws.classes), rows, [&](Index row) {
    const Matrix etas = draws.predictors(row).reshaped(draws.weights.size(), draws.law->outputs());
    return summarise_classes(draws.law->probabilities(etas, nuisances), draws.weights, draws.ess);
  });
  return class_table(draws.classes, lines);
}

Table predict_numbers(Backend& backend, const RowDraws& draws, Index rows, double coverage) {
  const RowPredictor predictor(draws, coverage);
  const Matrix lines =
      predict_each(backend, 6, rows, [&](Index row) { return predictor.predict(row); });
  Table table;
  for (Index j = 0; const char* name : {"fitted", "se", "low", "high", "y_low", "y_high"})
    table.add_numbers(name, flatten(lines.row(j++)));
  return table;
}

}  // namespace

Vector summarise_classes(const Matrix& shares, const Vector& weights, double ess) {
  const Vector means = shares.transpose() * weights;
  Index best = 0;
  const double largest = means.maxCoeff(&best);
  Vector line(2 + means.size());
  line << largest,
      std::sqrt(weights.dot((shares.col(best).array() - largest).square().matrix()) / ess), means;
  return line;
}

Table class_table(std::span<const std::string> classes, const Matrix& lines) {
  std::vector<std::string> likeliest;
  for (const auto& line : lines.colwise()) {
    Index best = 0;
    line.tail(size_of(classes)).maxCoeff(&best);
    likeliest.push_back(classes[to_size(best)]);
  }
  Table table = Table().add_text("class", likeliest);
  table.add_numbers("probability", flatten(lines.row(0))).add_numbers("se", flatten(lines.row(1)));
  for (Index j = 2; const std::string& name : classes)
    table.add_numbers("p[" + name + "]", flatten(lines.row(j++)));
  return table;
}

Table summarise_rows(Backend& backend, const RowDraws& draws, Index rows, double coverage) {
  Table table = draws.classes.empty() ? predict_numbers(backend, draws, rows, coverage)
                                      : predict_classes(backend, draws, rows);
  if (!draws.new_levels.empty()) table.add_numbers("new_level", draws.new_levels);
  return table;
}

Vector stratified_normals(Index count, std::uint64_t seed) {
  Vector normals = Vector::NullaryExpr(count, [count](Index i) {
    return sds_covering(static_cast<double>(2 * i + 1 - count) / static_cast<double>(count));
  });
  Random random(seed, Purpose::prediction);
  random.shuffle(std::span(normals.data(), to_size(count)));
  return normals;
}

}  // namespace cuelbo::detail
