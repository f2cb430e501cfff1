#include "models/mixture/mixture_modes.hpp"

namespace cuelbo::detail {

void MixtureModes::start_at_random(int starts) {
  const Index most = MixtureStarts::at_once(job_.session.backend(), rows_.points(), k_);
  for (Index left = starts; left > 0; left -= most) {
    const Index count = std::min(left, most);
    RowMatrix seeds(count * k_, count_features(rows_.points().rows()));
    for (Index start = 0; start < count; ++start) {
      Random random(job_.options.seed, Purpose::start, starts_++);
      seeds.middleRows(start * k_, k_) = seed_mixture(rows_.points(), k_, random);
    }
    MixtureStarts together(job_, rows_, prior_, rows_.expect(seeds, k_).statistics, k_);
    for (Index start = 0; start < count; ++start) {
      ++search_;
      ascend_from(together, start);
    }
  }
  finish_best();
}

void MixtureModes::start_from(const RowMatrix& statistics) {
  ascend_from(statistics);
  finish_best();
}

bool MixtureModes::explore(bool leads) {
  constexpr int kRoundsInDoubt = 8;
  constexpr int kMostRounds = 12;
  constexpr Index kPatience = 12;
  constexpr Index kUpdatesOfStart = 5;
  constexpr double kLooseness = 100;  // of the richer bound, in nats
  constexpr double kHarmlessShare = 0.02;
  bool in_doubt = false;
  for (Index round = 0; round < kMostRounds; ++round) {
    // Groupings are scored as if each row had one component, which slights modes that overlap.
    if (round >= 2) start_at_random(4);
    ++search_;
    Random random(job_.options.seed, Purpose::modes, round);
    Groupings groupings(job_.session, prior_, cut_into_pieces(round, random), k_,
                        Index{4} << round % 4, random);
    const std::optional<double> richer = groupings.richer_bound();
    in_doubt = in_doubt || (richer && *richer > best().ascent.elbo() - kLooseness);
    if (!leads && !in_doubt) return true;
    // Where every cluster plainly has a component, other groupings are worth only a quick look.
    const Index quick = std::clamp<Index>(quick_passes(k_) / kUpdatesOfStart, 1, kPatience);
    if (!ascend_from(groupings, in_doubt ? kPatience + 4 * round : quick)) return false;
    in_doubt = in_doubt || modes_.size() > 1;

    const Vector chances = shares();
    double found_once = 0;
    for (Index i = 0; i < chances.size(); ++i)
      found_once += modes_[to_size(i)].confirmed ? 0 : chances[i];
    if (round + 1 >= (in_doubt ? kRoundsInDoubt : 2) && found_once < kHarmlessShare) return true;
  }
  return false;
}

bool MixtureModes::ascend_from(Groupings& groupings, Index patience) {
  constexpr Index kMostModes = 128;
  Index found = 0;
  for (Index misses = 0; misses < patience && found <= kMostModes;) {
    const std::optional<RowMatrix> start = groupings.next();
    if (!start) break;
    if (ascend_from(*start)) {
      groupings.add_neighbours();
      misses = 0;
      ++found;
    } else {
      ++misses;
    }
  }
  finish_best();
  return found <= kMostModes;
}

Vector MixtureModes::shares() const {
  Vector logs(size_of(modes_));
  for (Index i = 0; const Clustering& mode : modes_) logs[i++] = mode.relabelled_elbo();
  return (logs.array() - log_sum_exp(logs)).exp();
}

bool MixtureModes::ascend_from(const RowMatrix& statistics) {
  MixtureStarts alone(job_, rows_, prior_, statistics, k_);
  return ascend_from(alone, 0);
}

// Most starts end where another did, or far below. Both show early, so each halt is judged.
bool MixtureModes::ascend_from(MixtureStarts& starts, Index start) {
  constexpr double kSameMode = 1;  // in nats of divergence
  constexpr double kMostUpdatesBehind = 100;
  Clustering own{.ascent = {}, .search = search_};
  const std::vector<double>& trace = own.ascent.convergence.trace;
  for (std::size_t halt = 0; halt < MixtureStarts::kPaces.size(); ++halt) {
    own.ascent = starts.take(start, halt);
    const double gain = trace.back() - trace[std::max<std::size_t>(trace.size(), 2) - 2];
    if (own.relabelled_elbo() + kMostUpdatesBehind * gain < floor()) return false;
    if (const auto [known, divergence] = nearest_to(own.q()); divergence < kSameMode)
      return revisit(*known);
  }
  bool is_new = true;
  if (Clustering* known = nearest_to(own.q()).first;
      known != nullptr && !has_valley_between(own, *known)) {
    own.confirmed = true;
    is_new = revisit(*known);
  }
  modes_.push_back(std::move(own));
  rank();
  return is_new;
}

bool MixtureModes::revisit(Clustering& mode) const {
  if (std::exchange(mode.search, search_) == search_) return false;
  mode.confirmed = true;
  return true;
}

std::pair<Clustering*, double> MixtureModes::nearest_to(const MixtureFactors& q) {
  std::pair<Clustering*, double> nearest{nullptr, kernels::kInfinity};
  const RowMatrix coefficients = q.expected_coefficients();
  for (Clustering& mode : modes_) {
    const RowMatrix excess = q.statistics() - in_order_of(coefficients, mode.q().statistics());
    const double divergence =
        coefficients.cwiseProduct(excess).sum() - q.log_normaliser() + mode.q().log_normaliser();
    if (divergence < nearest.second) nearest = {&mode, divergence};
  }
  return nearest;
}

// Where components overlap, ascents stall at different places along one ridge.
bool MixtureModes::has_valley_between(const Clustering& a, const Clustering& b) const {
  constexpr double kShallow = 1;
  MixtureFactors halfway(
      rows_, prior_,
      0.5 * (a.q().statistics() + in_order_of(a.q().expected_coefficients(), b.q().statistics())));
  return halfway.update() < std::min(a.ascent.elbo(), b.ascent.elbo()) - kShallow;
}

Index MixtureModes::quick_passes(Index components) const {
  constexpr Index kWork = 20'000'000;
  return kWork / (components * rows_.points().cols() * count_features(rows_.points().rows()));
}

// Updates make the pieces purer, but also fewer, so the rounds differ in both.
RowMatrix MixtureModes::cut_into_pieces(Index round, Random& random) const {
  constexpr Index kMorePieces = 12;
  const Index count =
      std::min({2 * k_ + kMorePieces * (round + 1), Groupings::kMostPieces, rows_.points().cols()});
  MixtureFactors richer(
      rows_, prior_, rows_.expect(seed_mixture(rows_.points(), count, random), count).statistics);
  for (Index left = std::clamp<Index>(quick_passes(count), 2, round % 2 == 0 ? 10 : 2); left > 0;
       --left) {
    richer.update();
    job_.session.advance(1);
  }
  return richer.statistics();
}

// One bound can be several nats looser than another, and small modes can be many.
double MixtureModes::floor() const {
  constexpr double kNegligibleNats = 10;
  return modes_.empty() ? -kernels::kInfinity : best().relabelled_elbo() - kNegligibleNats;
}

void MixtureModes::rank() {
  std::ranges::stable_sort(modes_, std::greater(), &Clustering::relabelled_elbo);
  while (modes_.back().relabelled_elbo() < floor()) modes_.pop_back();
}

void MixtureModes::finish_best() {
  // Finishing one may empty a component, and so put another first.
  for (const Factors* finished = nullptr; finished != best().ascent.factors.get(); rank()) {
    modes_.front().ascent.climb(job_, {.nats = 1e-10, .share = 1e-12});
    best().q().sort();
    finished = best().ascent.factors.get();
  }
}

}  // namespace cuelbo::detail
