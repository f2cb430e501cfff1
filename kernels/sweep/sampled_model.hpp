// Importance sampling from a small regression's fitted q, with lanes over antithetic pairs. The two
// draws of a pair share their product with the design.
#pragma once

#include "math/random_bits.hpp"
#include "sweep/extra_table.hpp"
#include "sweep/newton_fit.hpp"

namespace cuelbo::kernels {

template <class Warp>
class SampledModel : NewtonFit<Warp> {
  using Fit = NewtonFit<Warp>;
  using Fit::batch_, Fit::warp_, Fit::design_, Fit::size_, Fit::moments_, Fit::mean_, Fit::root_,
      Fit::extras_, Fit::for_each_extra, Fit::kStep;
  using V = typename Fit::V;

 public:
  CUELBO_INLINE SampledModel(const Warp& warp, const SweepBatch& batch, Index task, double* scratch)
      : Fit(warp, batch, task, scratch),
        dim_(size_ + design_.extras),
        log_weights_(scratch + round_up(3 * design_.stride + 4 * size_ * (size_ + 1), kWarpLanes)),
        deviations_(log_weights_ + 2 * kWarpLanes),
        rounded_(reinterpret_cast<float*>(deviations_ + dim_ * kWarpLanes)),
        table_(scratch + batch.scratch_doubles() - kExtraTableDoubles) {}

  CUELBO_INLINE SweptResult solve() {
    SweptResult result{true, Fit::fit()};
    if (!(abs(result.value) < 1e9) || (batch_.single && loses_digits())) return {};
    // The slopes are no longer needed, and their place takes the centres in f32.
    for (Index i = Warp::template first<V>(); batch_.single && i < design_.stride; i += kStep) {
      store(reinterpret_cast<float*>(Fit::slopes_) + i, convert<float>(load<V>(Fit::centres_ + i)));
    }
    const bool has_table = design_.extras == 1;
    for (bool tabulates = has_table && batch_.tabulates;; tabulates = true) {
      if (tabulates) design_.kernel.visit([&](auto chosen) { tabulate<decltype(chosen)>(result); });
      const bool is_trial = has_table && !tabulates;
      if (sample(result, is_trial ? batch_.least_pairs : batch_.most_pairs) || !is_trial) break;
      result = {true, result.value};
    }
    if (!(result.weights > 0 && result.draw_squares < kInfinity && result.log_squares < kInfinity))
      return {};
    return result;
  }

 private:
  /// Returns whether it met the target.
  CUELBO_INLINE bool sample(SweptResult& result, Index most_pairs) const {
    warp_.single([&] {
      if (moments_ == nullptr) return;
      for (Index j = 0; j < size_; ++j) moments_[j] = {mean_[j]};
      for_each_extra([&](int k) { moments_[size_ + k] = {exp(extras_[k].mean)}; });
    });
    const double shift = Fit::log_normaliser() - result.value;
    for (Index done = 0; done < most_pairs; done += kWarpLanes) {
      const double stretches = draw(batch_.task[Fit::task_].first_pair + done, shift);
      design_.kernel.visit([&](auto chosen) { add_likelihood<decltype(chosen)>(); });
      tally(result, done);
      for (Index j = 0; moments_ != nullptr && j < dim_; ++j) add_moments(j, stretches);
      const double spread =
          result.weight_squares / (result.weights * result.weights) - 1 / result.pairs;
      if (done + kWarpLanes >= batch_.least_pairs &&
          spread < batch_.target_error * batch_.target_error)
        return true;
    }
    return false;
  }

  /// With nearly collinear columns, a draw's products are large and cancel.
  [[nodiscard]] CUELBO_INLINE bool loses_digits() const {
    double inflation = 0;
    for (Index j = 0; j < size_; ++j)
      inflation += sqrt(Fit::marginal_variance(j) * Fit::precision_[j * size_ + j]);
    return inflation > 1e4;
  }

  /// At each knot, the mean of log p under q's coefficients is taken as in NewtonFit. Their mean
  /// curvature there says how much wider they should be, and what that would gain. The same means
  /// give q's ELBO, which a finer rule checks.
  template <class K>
  CUELBO_INLINE void tabulate(SweptResult& result) {
    if constexpr (kExtraCount<K> == 1) {
      for (Index i = Warp::template first<V>(); i < design_.stride; i += kStep)
        store(Fit::curvatures_ + i, sqrt(Fit::predictor_variance(i)));
      double of_priors = 0;
      double elbo = Fit::log_normaliser() + 0.5 * static_cast<double>(dim_);
      for (Index j = 0; j < size_; ++j) {
        of_priors += Fit::marginal_variance(j) / Fit::prior_variance(j);
        elbo += Fit::log_prior_term(j, mean_[j]);
      }
      warp_.single([] {});
      const auto count = static_cast<double>(size_);
      V values{};
      V corrections{};
      for (Index knot = Warp::template first<V>(); knot < kExtraKnots; knot += kStep) {
        const V score = ExtraTable::score_of<V>(knot);
        const V place = score / sqrt(extras_[0].precision);
        const Extras<K, V> logs{{place + extras_[0].mean}};
        const bool weighs = ExtraTable::has_weight(knot);
        const RowMeans rows = mean_of_rows<K>(prepare<K>(0, exp(logs[0])), weighs);
        const V value = Fit::template extra_terms<K>(logs).value + rows.value;
        const V trace = rows.trace + of_priors;
        const V log_stretch = -0.5 * log(trace / count);
        table_.set<V>(knot, {place, value + 0.5 * trace + count * log_stretch, log_stretch});
        if (!weighs) continue;
        values += ExtraTable::weight_at(score) * value;
        corrections += ExtraTable::weight_at(score) * (rows.finer_value - rows.value);
      }
      const double correction = warp_.sum(corrections);
      result.elbo = elbo - 0.5 * of_priors + warp_.sum(values) + correction;
      result.error = abs(correction);
      warp_.single([&] { table_.normalise(); });
      result.tabulated = tabulated_ = table_.covers();
    }
  }

  struct RowMeans {
    V value{};
    V trace{};  ///< Of their curvature, times q's covariance.
    V finer_value{};
  };

  /// By the Gauss-Hermite rule of two nodes, and if asked by that of four too. The curvatures hold
  /// the rows' sds.
  template <class K>
  [[nodiscard]] CUELBO_INLINE RowMeans mean_of_rows(V prepared, bool finer) const {
    constexpr double kRootSix = 2.449489742783178;
    RowMeans means;
    for (int pair = 0; pair < (finer ? 3 : 1); ++pair) {
      const double square = pair == 0 ? 1 : pair == 1 ? 3 - kRootSix : 3 + kRootSix;
      const double place = sqrt(square);
      V value{};
      V trace{};
      for (Index i = 0; i < design_.rows; ++i) {
        const double move = place * Fit::curvatures_[i];
        const Row<double> row{batch_.numbers[design_.first + i],
                              batch_.numbers[design_.second + i]};
        const auto up = K::term(splat<V>(Fit::centres_[i] + move), row, &prepared);
        const auto down = K::term(splat<V>(Fit::centres_[i] - move), row, &prepared);
        value += up.value + down.value;
        trace -= move * (up.slope - down.slope);
      }
      if (pair == 0) {
        means = {0.5 * value, 0.5 * trace};
      } else {
        means.finer_value += value * (0.25 / square);
      }
    }
    return means;
  }

  /// Sets the deviations, and starts the log weights with the coefficients' prior and q. Returns
  /// the sum of the pairs' squared stretches.
  CUELBO_INLINE double draw(Index first_pair, double shift) const {
    V stretches{};
    using U = Like<std::uint32_t, V>;
    const std::uint64_t stream = batch_.task[Fit::task_].stream;
    for (Index pair = Warp::template first<V>(); pair < kWarpLanes; pair += kStep) {
      double* own = deviations_ + pair;
      Words<U> counter{{U{}, U{}, splat<U>(static_cast<std::uint32_t>(stream)),
                        splat<U>(static_cast<std::uint32_t>(stream >> 32))}};
      for (int lane = 0; lane < kLanes<V>; ++lane)
        set_lane(counter.word[1], lane, static_cast<std::uint32_t>(first_pair + pair + lane));
      V shared = splat<V>(shift);
      V stretch = splat<V>(1);
      for (Index j = 0; j < dim_; j += 4) {
        counter.word[0] = splat<U>(j / 4);
        const Words<U> bits = philox(counter, batch_.seed);
        CUELBO_UNROLL
        for (Index i = 0; i < 4; ++i) {
          if (j + i >= dim_) continue;
          if (tabulated_ && j + i == size_) {
            stretch = draw_extra(pair, bits.word[i], shared);
            continue;
          }
          const V noise = normal_from_bits<V>(bits.word[i]);
          store(own + (j + i) * kWarpLanes, noise);
          shared += 0.5 * noise * noise;
        }
      }
      V up = shared;
      V down = shared;
      const auto set_deviation = [&](Index j, V deviation) {
        store(own + j * kWarpLanes, deviation);
        store(rounded_ + j * kWarpLanes + pair, convert<float>(deviation));
      };
      for_each_extra([&](int k) {
        set_deviation(size_ + k,
                      load<V>(own + (size_ + k) * kWarpLanes) / sqrt(extras_[k].precision));
      });
      for (Index j = 0; j < size_; ++j) {
        V deviation{};
        for (Index a = j; a < size_; ++a)
          deviation += root_[a * size_ + j] * load<V>(own + a * kWarpLanes);
        deviation *= stretch;
        set_deviation(j, deviation);
        up += Fit::log_prior_term(j, mean_[j] + deviation);
        down += Fit::log_prior_term(j, mean_[j] - deviation);
      }
      store(log_weights_ + pair, up);
      store(log_weights_ + kWarpLanes + pair, down);
      stretches += stretch * stretch;
    }
    return warp_.sum(stretches);
  }

  /// Each pair of a batch has a stratum of its own. It leaves the noise that q would need to reach
  /// the draw, puts the table's density in the place of q's, and returns the coefficients' stretch.
  CUELBO_INLINE V draw_extra(Index pair, Like<std::uint32_t, V> bits, V& log_weight) const {
    V share = (convert<double>(bits) + 0.5) * 0x1p-32;
    for (int lane = 0; lane < kLanes<V>; ++lane)
      set_lane(share, lane, (lane_of(share, lane) + static_cast<double>(pair + lane)) / kWarpLanes);
    const ExtraTable::Draw<V> own = table_.quantile(share);
    store(deviations_ + size_ * kWarpLanes + pair, own.place * sqrt(extras_[0].precision));
    log_weight += static_cast<double>(size_) * own.log_stretch - own.log_density +
                  (0.5 * log(extras_[0].precision) - kHalfLogTwoPi);
    return exp(own.log_stretch);
  }

  /// The second half of the draws mirror the first, except in a tabulated extra.
  [[nodiscard]] CUELBO_INLINE V deviation_of(Index j, Index draw) const {
    const V deviation = load<V>(deviations_ + j * kWarpLanes + draw % kWarpLanes);
    return draw < kWarpLanes || (tabulated_ && j == size_) ? deviation : -deviation;
  }

  template <class K>
  CUELBO_INLINE void add_likelihood() const {
    if constexpr (kExtraCount<K> > 0) {
      const Index distinct = tabulated_ ? kWarpLanes : 2 * kWarpLanes;
      for (Index draw = Warp::template first<V>(); draw < distinct; draw += kStep) {
        Extras<K, V> logs;
        CUELBO_UNROLL
        for (int k = 0; k < kExtraCount<K>; ++k)
          logs[k] = deviation_of(size_ + k, draw) + extras_[k].mean;
        const V value = Fit::template extra_terms<K>(logs).value;
        for (Index own = draw; own < 2 * kWarpLanes; own += distinct)
          add_to(log_weights_ + own, value);
      }
    }
    if (batch_.single) {
      add_rows<K>(rounded_, reinterpret_cast<const float*>(Fit::slopes_));
    } else {
      add_rows<K>(deviations_, Fit::centres_);
    }
  }

  template <class K, class Real>
  CUELBO_INLINE void add_rows(const Real* deviations, const Real* centres) const {
    using R = typename Warp::template Of<Real>;
    constexpr Index kBlock = 8;
    static_assert(kMaxRunRows % kBlock == 0 && kWarpLanes % kBlock == 0);
    const Real* numbers = batch_.working.template as<Real>();
    // A term with extras is a long chain of steps, and a core needs several to overlap.
    constexpr int kPacks = kIsPack<R> && kExtraCount<K> > 0 ? 2 : 1;
    for (Index pair = Warp::template first<R>(); pair < kWarpLanes;
         pair += kPacks * Warp::template step<R>()) {
      Extras<K, R> prepared[kPacks][2] = {};
      CUELBO_UNROLL
      for (Index p = 0; p < kPacks; ++p) {
        CUELBO_UNROLL
        for (int k = 0; k < kExtraCount<K>; ++k) {
          const R factor =
              exp(load<R>(deviations + (size_ + k) * kWarpLanes + pair + p * kLanes<R>));
          const R centre = splat<R>(exp(extras_[k].mean));
          prepared[p][0][k] = prepare<K>(k, centre * factor);
          prepared[p][1][k] = tabulated_ ? prepared[p][0][k] : prepare<K>(k, centre / factor);
        }
      }
      for (Index run = 0; run < design_.rows; run += kMaxRunRows) {
        const Index end = at_most(run + kMaxRunRows, design_.rows);
        Run<K, R> up[kPacks];
        Run<K, R> down[kPacks];
        for (Index first = run; first < end; first += kBlock) {
          R products[kPacks][kBlock] = {};
          for (Index j = 0; j < size_; ++j) {
            const Real* x = numbers + design_.design + Fit::columns_[j] * design_.stride + first;
            CUELBO_UNROLL
            for (Index p = 0; p < kPacks; ++p) {
              const R deviation = load<R>(deviations + j * kWarpLanes + pair + p * kLanes<R>);
              CUELBO_UNROLL
              for (Index r = 0; r < kBlock; ++r) products[p][r] += x[r] * deviation;
            }
          }
          // The products move down a place each row. They stay in registers, with one copy of the
          // likelihood.
          for (Index i = first; i < at_most(first + kBlock, end); ++i) {
            const Row<Real> row{numbers[design_.first + i], numbers[design_.second + i]};
            CUELBO_UNROLL
            for (Index p = 0; p < kPacks; ++p) {
              up[p].add(centres[i] + products[p][0], row, prepared[p][0]);
              down[p].add(centres[i] - products[p][0], row, prepared[p][1]);
              CUELBO_UNROLL
              for (Index r = 1; r < kBlock; ++r) products[p][r - 1] = products[p][r];
            }
          }
        }
        CUELBO_UNROLL
        for (Index p = 0; p < kPacks; ++p) {
          add_to(log_weights_ + pair + p * kLanes<R>, up[p].value());
          add_to(log_weights_ + kWarpLanes + pair + p * kLanes<R>, down[p].value());
        }
      }
    }
  }

  /// Adds the batch of pairs to the sums, and turns its log weights into weights.
  CUELBO_INLINE void tally(SweptResult& result, Index done) const {
    V weights{};
    V weight_squares{};
    V draw_squares{};
    V logs{};
    V log_squares{};
    for (Index pair = Warp::template first<V>(); pair < kWarpLanes; pair += kStep) {
      const V l[2] = {load<V>(log_weights_ + pair), load<V>(log_weights_ + kWarpLanes + pair)};
      const V w[2] = {exp(l[0]), exp(l[1])};
      CUELBO_UNROLL
      for (Index side = 0; side < 2; ++side) {
        store(log_weights_ + side * kWarpLanes + pair, w[side]);
        if (batch_.log_weights == nullptr) continue;
        store(batch_.log_weights + 2 * (Fit::task_ * batch_.most_pairs + done) + side * kWarpLanes +
                  pair,
              l[side]);
      }
      weights += 0.5 * (w[0] + w[1]);
      weight_squares += 0.25 * (w[0] + w[1]) * (w[0] + w[1]);
      draw_squares += w[0] * w[0] + w[1] * w[1];
      logs += 0.5 * (l[0] + l[1]);
      log_squares += 0.25 * (l[0] + l[1]) * (l[0] + l[1]);
    }
    result.pairs += kWarpLanes;
    result.weights += warp_.sum(weights);
    result.weight_squares += warp_.sum(weight_squares);
    result.draw_squares += warp_.sum(draw_squares);
    result.logs += warp_.sum(logs);
    result.log_squares += warp_.sum(log_squares);
  }

  /// The weights are near 1, so a coefficient's known variance under the draws is a control
  /// variate.
  CUELBO_INLINE void add_moments(Index j, double stretches) const {
    const bool controls = j < size_;
    V sum{};
    V squares{};
    for (Index draw = Warp::template first<V>(); draw < 2 * kWarpLanes; draw += kStep) {
      V distance = deviation_of(j, draw);
      if (j >= size_) distance = exponential(distance).minus_one * moments_[j].centre;
      const V weighted = 0.5 * load<V>(log_weights_ + draw) * distance;
      sum += weighted;
      squares += (controls ? weighted - 0.5 * distance : weighted) * distance;
    }
    const WeightedSums more{
        0, warp_.sum(sum),
        warp_.sum(squares) + (controls ? stretches * Fit::marginal_variance(j) : 0)};
    warp_.single([&] {
      moments_[j].sum += more.sum;
      moments_[j].squares += more.squares;
    });
  }

  Index dim_;
  double* log_weights_;  ///< The pairs' first draws, then their mirror images.
  double* deviations_;
  float* rounded_;
  ExtraTable table_;
  bool tabulated_ = false;
};

}  // namespace cuelbo::kernels
