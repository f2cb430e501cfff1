// A regression whose rows come in groups, each with a normal effect b of standard deviation tau.
#pragma once

#include "latent/common.hpp"
#include "stages/regression.hpp"

namespace cuelbo::kernels {

enum class Effects {
  integrated,  ///< Out of the density, by quadrature about each group's own mode.
  centred,     ///< Under a normal q for b, given the other unknowns.
  noncentred,  ///< Under a normal q for b / tau.
};

/// A run of groups. For each draw, a crew of threads deals out the rows of each.
struct GroupSplit {
  Index first_group = 0;
  Index end_group = 0;
  Index crew = 1;     ///< Its members: one, or on a GPU a warp's or a block's.
  Index scratch = 0;  ///< The numbers that a draw has in the splits before it.
  Index length = 0;   ///< A member's scratch: 2 dim numbers, and 3 for each of its rows of a group.
};

/// The crew of one. Every member of a crew calls `sum`, and gets the result.
struct Alone {
  static CUELBO_INLINE Index size() { return 1; }
  static CUELBO_INLINE Index member() { return 0; }
  template <class V>
  static CUELBO_INLINE V sum(V own) {
    return own;
  }
};

/// Sums the groups' log densities, or bounds on them, with tau's prior. The unknowns are the
/// coefficients, log tau, and the extras' logs. A position is one draw in one split of the
/// groups.
struct GroupedRows : LongStage {
  AnyKernel kernel;
  Effects effects = Effects::integrated;
  Index features = 0;
  Index dim = 0;
  Index count = 0;  ///< Of the draws.
  Index width = 0;  ///< The positions in each split.
  const double* design = nullptr;
  const double* shift = nullptr;
  const Row<double>* observed = nullptr;
  const Index* group_rows = nullptr;  ///< Each group's first row, and then the end.
  const GroupSplit* splits = nullptr;
  Index first_split = 0;  ///< The stage takes the splits from this one on,
  Index crew = 1;         ///< which all have crews of this size.
  double* scratch = nullptr;
  const double* centre = nullptr;
  Batch deviation;
  bool single = false;  ///< The precision of `deviation`.
  PriorDensity tau_prior;
  Quadrature rule;
  /// For each group's q: its sd, then its mean's intercept and slope in each unknown.
  const double* guides = nullptr;
  RowSums sums;
  /// Optional, with two rows for each group: the mean and variance of an integrated b, or else the
  /// bound's slope and curvature in the mean of q.
  Batch moments;

  template <class V, class Crew = Alone>
  CUELBO_INLINE void at(Index position, Crew own = {}) const {
    if (position % width >= count) return;
    kernel.visit([&](auto chosen) {
      GroupIntegrator<decltype(chosen), V, Crew>(*this, first_split + position / width,
                                                 position % width, own)
          .run();
    });
  }

 private:
  template <class K, class V, class Crew>
  class GroupIntegrator;
};

/// Each member of the crew has its own rows and its own share of the gradient. All else is the same
/// in each, so they take the same branches.
template <class K, class V, class Crew>
class GroupedRows::GroupIntegrator {
 public:
  CUELBO_INLINE GroupIntegrator(const GroupedRows& s, Index split, Index draw, Crew crew)
      : s_(s),
        crew_(crew),
        split_(split),
        draw_(draw),
        z_(s.scratch + s.splits[split].scratch * s.width, s.splits[split].length,
           draw * crew.size() + crew.member()),
        gradient_(z_.from(s.dim)),
        rows_(z_.from(2 * s.dim)) {
    for (Index j = 0; j < s.dim; ++j) {
      z_.set(j, s.centre[j] + (s.single ? convert<double>(s.deviation.get<Like<float, V>>(j, draw))
                                        : s.deviation.get<V>(j, draw)));
      gradient_.set(j, V{});
    }
    tau_ = exp(z_.get(s.features));
    stiffness_ = 1 / (tau_ * tau_);
    for (int k = 0; k < kExtras; ++k) prepared_[k] = prepare<K>(k, exp(z_.get(s.features + 1 + k)));
  }

  CUELBO_INLINE void run() {
    if (split_ == 0) {
      const LogSloped<V> prior = s_.tau_prior.at(z_.get(s_.features));
      value_ = prior.value;
      gradient_.set(s_.features, once(prior.slope));
    }
    for (Index group = s_.splits[split_].first_group; group < s_.splits[split_].end_group; ++group)
      add_group(group);
    if (leads()) store(s_.sums.value(split_) + draw_, value_);
    if (!s_.sums.has_gradient()) return;
    for (Index j = 0; j < s_.dim; ++j) {
      const V slope = crew_.sum(gradient_.get(j));
      if (leads()) store(s_.sums.slope(split_, j) + draw_, slope);
    }
  }

 private:
  static constexpr int kExtras = kExtraCount<K>;
  /// What the scratch keeps of each of the group's rows.
  enum Field { kPredictor, kSlope, kMeanSlope, kFields };

  struct Normal {
    V mean;
    V sd;
  };

  /// Weighted sums over the nodes, where `pull` is the integrand's log slope in b.
  struct NodeSums {
    V weight{};
    V value{};
    V node{};
    V node_square{};
    V pull{};
    V pull_by_node{};
    Extras<K, V> extra_slopes{};  ///< Over this member's rows alone.
  };

  [[nodiscard]] CUELBO_INLINE bool leads() const { return crew_.member() == 0; }
  /// For a term that the crew's sum must count only once.
  [[nodiscard]] CUELBO_INLINE V once(V term) const { return leads() ? term : V{}; }
  /// This member's ith row of the group, among all the rows.
  [[nodiscard]] CUELBO_INLINE Index row(Index i) const { return first_ + i * crew_.size(); }

  [[nodiscard]] CUELBO_INLINE V slope_at(Index i, V d) const {
    return K::term(d, s_.observed[row(i)], prepared_.items).slope;
  }
  [[nodiscard]] CUELBO_INLINE V predictor(Index i) const {
    return rows_.get(kFields * i + kPredictor);
  }

  /// From each row's quadratic expansion about its anchor, where nothing overflows.
  [[nodiscard]] CUELBO_INLINE Normal rough_posterior() const {
    const V h = kHasScale<K> ? 0.5 / prepared_[0] : splat<V>(0.5);
    V pull{};
    V curvature = once(stiffness_);
    for (Index i = 0; i < 2 * count_; ++i) {
      const V d = i % 2 == 0 ? h : -h;
      const V half = 0.5 * slope_at(i / 2, d);
      const V bend = -half / d;
      pull += half - bend * predictor(i / 2);
      curvature += bend;
    }
    curvature = crew_.sum(curvature);
    return {crew_.sum(pull) / curvature, 1 / sqrt(curvature)};
  }

  /// Newton's method with slopes taken one sd to each side. A lane that has settled stays put, so
  /// that its result does not depend on its neighbours.
  [[nodiscard]] CUELBO_INLINE Normal fit_posterior() const {
    constexpr int kMostSteps = 60;
    Normal b = rough_posterior();
    V reach = kHasScale<K> ? 4 * (tau_ + 1 / prepared_[0]) + abs(b.mean) : splat<V>(2);
    V last{};
    V moving = splat<V>(1);
    for (int step = 0; step < kMostSteps && any_above(moving, 0); ++step) {
      V pull = once(-b.mean * stiffness_);
      V bend{};
      for (Index i = 0; i < 2 * count_; ++i) {
        const double side = i % 2 == 0 ? 1 : -1;
        const V half = 0.5 * slope_at(i / 2, predictor(i / 2) + b.mean + side * b.sd);
        pull += half;
        bend -= side * half;
      }
      const V curvature = at_least(crew_.sum(bend) / b.sd, V{}) + stiffness_;
      V move = crew_.sum(pull) / curvature;
      reach = move * last < -0.5 * last * last ? 0.5 * abs(last) : reach;
      last = move = at_least(at_most(move, reach), -reach);
      const V widening = clamp(1 / (sqrt(curvature) * b.sd), 0.25, 2);
      b.mean = moving > 0 ? b.mean + move : b.mean;
      b.sd = moving > 0 ? b.sd * (step == 0 ? widening : sqrt(widening)) : b.sd;
      moving = at_least(abs(move) / b.sd, abs(widening - 1)) > 0.1 ? moving : V{};
    }
    return b;
  }

  /// Also leaves each row's weighted slope in the scratch. An integrated effect's weights are
  /// relative to the first node's, whose log density is then the `value`.
  [[nodiscard]] CUELBO_INLINE NodeSums sum_nodes(const Normal& q) const {
    NodeSums total;
    for (Index n = 0; n < s_.rule.count; ++n) {
      const double node = s_.rule.nodes[n];
      const V b = q.mean + q.sd * node;
      V value = once(-0.5 * b * b * stiffness_);
      V pull = once(-b * stiffness_);
      Extras<K, V> extra_slopes{};
      for (Index done = 0; done < count_; done += kMaxRunRows) {
        Run<K, V> run;
        for (Index i = done; i < at_most(done + kMaxRunRows, count_); ++i) {
          const V slope = run.add(predictor(i) + b, s_.observed[row(i)], prepared_);
          rows_.set(kFields * i + kSlope, slope);
          pull += slope;
        }
        value += run.value();
        for (int k = 0; k < kExtras; ++k) extra_slopes[k] += run.extra_slope(k);
      }
      value = crew_.sum(value);
      pull = crew_.sum(pull);
      V weight = splat<V>(s_.rule.weights[n]);
      if (s_.effects == Effects::integrated) {
        if (n == 0) total.value = value;
        weight *= exp(value - total.value + 0.5 * node * node);
      } else {
        total.value += weight * value;
      }
      // A node of no weight adds nothing, even where its slopes have overflowed.
      const auto weighted = [weight](V x) { return weight == 0 ? V{} : weight * x; };
      total.weight += weight;
      total.node += weight * node;
      total.node_square += weight * (node * node);
      total.pull += weighted(pull);
      total.pull_by_node += weighted(pull) * node;
      for (int k = 0; k < kExtras; ++k) total.extra_slopes[k] += weighted(extra_slopes[k]);
      for (Index i = 0; s_.sums.has_gradient() && i < count_; ++i) {
        rows_.add(kFields * i + kMeanSlope, weighted(rows_.get(kFields * i + kSlope)));
      }
    }
    return total;
  }

  CUELBO_INLINE void add_group(Index group) {
    first_ = s_.group_rows[group] + crew_.member();
    count_ = ceil_div(s_.group_rows[group + 1] - first_, crew_.size());
    for (Index i = 0; i < count_; ++i) {
      V d = splat<V>(s_.shift[row(i)]);
      for (Index j = 0; j < s_.features; ++j) d += s_.design[row(i) * s_.features + j] * z_.get(j);
      rows_.set(kFields * i + kPredictor, d);
      rows_.set(kFields * i + kMeanSlope, V{});
    }

    const bool integrated = s_.effects == Effects::integrated;
    const double* guide = integrated ? nullptr : s_.guides + group * (s_.dim + 2);
    const V unit = s_.effects == Effects::noncentred ? tau_ : splat<V>(1);
    Normal q{};
    if (integrated) {
      q = fit_posterior();
    } else {
      q.mean = splat<V>(guide[1]);
      for (Index j = 0; j < s_.dim; ++j) q.mean += guide[2 + j] * z_.get(j);
      q = {q.mean * unit, guide[0] * unit};
    }
    const NodeSums total = sum_nodes(q);
    value_ += total.value + log(total.weight * q.sd / tau_) + (integrated ? 0 : 0.5);

    const V share = 1 / total.weight;
    const V node = total.node * share;
    const V mean = q.mean + q.sd * node;
    const V variance = q.sd * q.sd * (total.node_square * share - node * node);
    if (s_.moments && leads()) {
      s_.moments.set(2 * group, draw_, integrated ? mean : total.pull * unit);
      s_.moments.set(2 * group + 1, draw_,
                     integrated ? variance : -total.pull_by_node / q.sd * unit * unit);
    }
    if (!s_.sums.has_gradient()) return;
    // Without centring, b and its q's entropy move with tau.
    const V moved = s_.effects == Effects::noncentred
                        ? total.pull * q.mean + total.pull_by_node * q.sd + 1
                        : V{};
    gradient_.add(s_.features, once((mean * mean + variance) * stiffness_ - 1 + moved));
    for (int k = 0; k < kExtras; ++k)
      gradient_.add(s_.features + 1 + k, total.extra_slopes[k] * share);
    for (Index j = 0; !integrated && leads() && j < s_.dim; ++j)
      gradient_.add(j, guide[2 + j] * total.pull * unit);
    for (Index i = 0; i < count_; ++i) {
      const V slope = rows_.get(kFields * i + kMeanSlope) * share;
      for (Index j = 0; j < s_.features; ++j)
        gradient_.add(j, s_.design[row(i) * s_.features + j] * slope);
    }
  }

  const GroupedRows& s_;
  Crew crew_;
  Index split_;
  Index draw_;
  DrawScratch<V> z_;
  DrawScratch<V> gradient_;
  DrawScratch<V> rows_;
  V tau_;
  V stiffness_;
  Extras<K, V> prepared_{};
  V value_{};
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace cuelbo::kernels
