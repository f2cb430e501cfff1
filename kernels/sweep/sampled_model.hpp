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
    if (batch_.tabulates) design_.kernel.visit([&](auto chosen) { tabulate<decltype(chosen)>(); });
    result.tabulated = tabulated_;
    // The slopes are no longer needed, and their place takes the centres in f32.
    for (Index i = Warp::template first<V>(); batch_.single && i < design_.stride; i += kStep) {
      store(reinterpret_cast<float*>(Fit::slopes_) + i, convert<float>(load<V>(Fit::centres_ + i)));
    }
    warp_.single([&] {
      if (moments_ == nullptr) return;
      for (Index j = 0; j < size_; ++j) moments_[j] = {mean_[j]};
      for_each_extra([&](int k) { moments_[size_ + k] = {exp(extras_[k].mean)}; });
    });

    const double shift = Fit::log_normaliser() - result.value;
    for (Index done = 0; done < batch_.most_pairs; done += kWarpLanes) {
      draw(batch_.task[Fit::task_].first_pair + done, shift);
      design_.kernel.visit([&](auto chosen) { add_likelihood<decltype(chosen)>(); });
      tally(result, done);
      const double spread =
          result.weight_squares / (result.weights * result.weights) - 1 / result.pairs;
      if (done + kWarpLanes >= batch_.least_pairs &&
          spread < batch_.target_error * batch_.target_error)
        break;
    }
    if (!(result.weights > 0 && result.draw_squares < kInfinity && result.log_squares < kInfinity))
      return {};
    return result;
  }

 private:
  /// With nearly collinear columns, a draw's products are large and cancel.
  [[nodiscard]] CUELBO_INLINE bool loses_digits() const {
    double inflation = 0;
    for (Index j = 0; j < size_; ++j)
      inflation += sqrt(Fit::marginal_variance(j) * Fit::precision_[j * size_ + j]);
    return inflation > 1e4;
  }

  /// At each knot, the mean of log p under q's coefficients is taken as in NewtonFit. Their mean
  /// curvature there says how much wider they should be, and what that would gain.
  template <class K>
  CUELBO_INLINE void tabulate() {
    if constexpr (kExtraCount<K> == 1) {
      double* sds = Fit::curvatures_;
      for (Index i = Warp::template first<V>(); i < design_.stride; i += kStep)
        store(sds + i, sqrt(Fit::predictor_variance(i)));
      double of_priors = 0;
      for (Index j = 0; j < size_; ++j)
        of_priors += Fit::marginal_variance(j) / Fit::prior_variance(j);
      warp_.single([] {});
      const auto count = static_cast<double>(size_);
      for (Index knot = Warp::template first<V>(); knot < kExtraKnots; knot += kStep) {
        const V place = ExtraTable::place_of<V>(knot, 1 / sqrt(extras_[0].precision));
        const Extras<K, V> logs{{place + extras_[0].mean}};
        const V prepared = prepare<K>(0, exp(logs[0]));
        V value = Fit::template extra_terms<K>(logs).value;
        V trace = splat<V>(of_priors);
        for (Index side = 0; side < 2 * design_.rows; ++side) {
          const Index i = side / 2;
          const double move = side % 2 == 0 ? sds[i] : -sds[i];
          const Row<double> row{batch_.numbers[design_.first + i],
                                batch_.numbers[design_.second + i]};
          const auto term = K::term(splat<V>(Fit::centres_[i] + move), row, &prepared);
          value += 0.5 * term.value;
          trace -= 0.5 * move * term.slope;
        }
        const V log_stretch = -0.5 * log(trace / count);
        table_.set<V>(knot, {place, value + 0.5 * trace + count * log_stretch, log_stretch});
      }
      warp_.single([&] { table_.normalise(); });
      tabulated_ = table_.covers();
    }
  }

  /// Sets the deviations, and starts the log weights with the coefficients' prior and q.
  CUELBO_INLINE void draw(Index first_pair, double shift) const {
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
    }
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
    for (Index pair = Warp::template first<R>(); pair < kWarpLanes;
         pair += Warp::template step<R>()) {
      Extras<K, R> prepared[2] = {};
      CUELBO_UNROLL
      for (int k = 0; k < kExtraCount<K>; ++k) {
        const R factor = exp(load<R>(deviations + (size_ + k) * kWarpLanes + pair));
        const R centre = splat<R>(exp(extras_[k].mean));
        prepared[0][k] = prepare<K>(k, centre * factor);
        prepared[1][k] = tabulated_ ? prepared[0][k] : prepare<K>(k, centre / factor);
      }
      for (Index run = 0; run < design_.rows; run += kMaxRunRows) {
        const Index end = at_most(run + kMaxRunRows, design_.rows);
        Run<K, R> up;
        Run<K, R> down;
        for (Index first = run; first < end; first += kBlock) {
          R products[kBlock] = {};
          for (Index j = 0; j < size_; ++j) {
            const R deviation = load<R>(deviations + j * kWarpLanes + pair);
            const Real* x = numbers + design_.design + Fit::columns_[j] * design_.stride + first;
            CUELBO_UNROLL
            for (Index r = 0; r < kBlock; ++r) products[r] += x[r] * deviation;
          }
          // The products move down a place each row. They stay in registers, with one copy of the
          // likelihood.
          for (Index i = first; i < at_most(first + kBlock, end); ++i) {
            const Row<Real> row{numbers[design_.first + i], numbers[design_.second + i]};
            up.add(centres[i] + products[0], row, prepared[0]);
            down.add(centres[i] - products[0], row, prepared[1]);
            CUELBO_UNROLL
            for (Index r = 1; r < kBlock; ++r) products[r - 1] = products[r];
          }
        }
        add_to(log_weights_ + pair, up.value());
        add_to(log_weights_ + kWarpLanes + pair, down.value());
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
    for (Index j = 0; moments_ != nullptr && j < dim_; ++j) add_moments(j);
  }

  CUELBO_INLINE void add_moments(Index j) const {
    V sum{};
    V squares{};
    for (Index draw = Warp::template first<V>(); draw < 2 * kWarpLanes; draw += kStep) {
      V distance = deviation_of(j, draw);
      if (j >= size_) distance = exponential(distance).minus_one * moments_[j].centre;
      const V weighted = 0.5 * load<V>(log_weights_ + draw) * distance;
      sum += weighted;
      squares += weighted * distance;
    }
    const WeightedSums more{0, warp_.sum(sum), warp_.sum(squares)};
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
