#include "sweep/scored_models.hpp"

#include <numeric>

#include "sweep/efforts.hpp"

namespace cuelbo::detail {
namespace {

/// A right checksum does not show that this library wrote a record.
bool is_sound(std::string_view record, Effort effort) {
  if (record.size() < sizeof(Score)) return false;
  const auto s = take<Score>(record);
  if (s.effort != effort || s.state > Score::State::needs_fit ||
      s.kind > EvidenceKind::unnormalised || s.method() > Evidence::Method::bound)
    return false;
  if (s.state == Score::State::needs_fit && effort >= Effort::rough_fit) return false;
  const auto is_count = [](double x) { return x >= 0 && x <= 0x1p53; };
  if (!is_count(s.samples) || !is_count(s.ess)) return false;
  return s.has_value() ? std::abs(s.value) < 1e300 && is_count(s.error)
                       : s.value == -kernels::kInfinity;
}

}  // namespace

ScoredModels::ScoredModels(WorkerPool& pool, const Space& of, const SweepOptions& options)
    : space(of), peers(pool.peers()), pool_(pool) {
  for (std::size_t worker = 0; worker < pool.workers(); ++worker) {
    scorers_.push_back(std::make_unique<Scorer>(pool.session(worker), space, options));
  }
}

const ScoredModel& ScoredModels::model_of(Index item) const {
  return item < size_of(own) ? at(item) : borrowed_[to_size(item) - own.size()];
}

Work ScoredModels::work(std::string_view task, Effort effort,
                        std::function<void(Index, std::string_view)> use) {
  const auto tag = [this, effort](Index item) {
    return Hash().add(model_of(item).key.hash()).add(static_cast<std::uint64_t>(effort)).value();
  };
  const auto run = [this, effort](std::size_t worker, std::span<const Index> items,
                                  std::string& records) {
    Scorer& scorer = *scorers_[worker];
    records.reserve(items.size() * (sizeof(Score) + 16));
    if (effort == Effort::screened && space.has_room()) {
      pool_.session(worker).backend().side_by_side(size_of(items), [&](Index i) {
        // A failure comes again when the model is scored, and is named then.
        if (space.has_room())
          failure_of([&] { return space.problem(model_of(items[to_size(i)]).key.base); });
      });
    }
    scorer.start(effort, records);
    for (const Index item : items) {
      const ScoredModel& model = model_of(item);
      scorer.add(to_size(item), model.key, model.score);
    }
    scorer.finish();
  };
  return {.task = task,
          .least_share = least_share(effort, session().backend(), space),
          .tag = tag,
          .run = run,
          .use = std::move(use),
          .is_sound = [effort](std::string_view record) { return is_sound(record, effort); }};
}

void ScoredModels::keep(Index slot, std::string_view record) {
  const Score& score = own[to_size(slot)].score = take<Score>(record);
  if (score.state == Score::State::failed) {
    failures[slot] = record;
    posteriors.erase(slot);
  } else if (!record.empty()) {
    posteriors[slot] = take_all<MeanAndSd>(record);
  }
}

void ScoredModels::screen(const std::vector<Key>& more) {
  const Index first_slot = size_of(own);
  for (const Index i : pool_.deal(size_of(more))) own.push_back({count + i, more[to_size(i)], {}});
  count += size_of(more);
  screen_from(first_slot);
}

void ScoredModels::screen_all() {
  count = space.first_key_count();
  std::vector<Index> numbers = pool_.deal(count);
  own.reserve(numbers.size());
  space.visit_first_keys(numbers,
                         [&](const Key& key) { own.push_back({numbers[own.size()], key, {}}); });
  numbers = std::vector<Index>();
  screen_from(0);
}

void ScoredModels::screen_from(Index first_slot) {
  std::vector<Index> slots(own.size() - to_size(first_slot));
  std::iota(slots.begin(), slots.end(), first_slot);
  const Work screening = work(space.search > 0 ? "searching" : "screening models", Effort::screened,
                              [this](Index slot, std::string_view record) { keep(slot, record); });
  const Index recalled = pool_.recall(screening, slots);
  pool_.map(screening, slots, recalled);
  resumed += recalled;
  std::vector<Index> hard;
  for (Index slot = first_slot; slot < size_of(own); ++slot) {
    if (at(slot).score.state == Score::State::needs_fit) hard.push_back(slot);
  }
  rescore(std::move(hard), first_fit(space, count));
}

void ScoredModels::rescore(std::vector<Index> slots, Effort effort) {
  std::string to_return;
  const Work rescoring = work(effort == Effort::refined ? "refining models" : "fitting hard models",
                              effort, [&](Index item, std::string_view record) {
                                item < size_of(own)
                                    ? keep(item, record)
                                    : add_record(to_return, to_size(model_of(item).number), record);
                              });
  const Index recalled = pool_.recall(rescoring, slots);

  const Loan loan = pool_.even_out(size_of(slots));
  std::vector<ScoredModel> lent;
  std::unordered_map<Index, Index> lent_slots;
  for (; size_of(lent) < loan.lent; slots.pop_back()) {
    lent.push_back(at(slots.back()));
    lent_slots[lent.back().number] = slots.back();
  }
  lent = peers.join(lent);
  borrowed_.assign(lent.begin() + loan.first_borrowed,
                   lent.begin() + loan.first_borrowed + loan.borrowed);
  for (Index i = 0; i < loan.borrowed; ++i) slots.push_back(size_of(own) + i);

  pool_.map(rescoring, slots, recalled);
  if (lent.empty()) return;
  for (const std::string& returned : peers.gather(std::move(to_return))) {
    for_each_record(returned, [&](std::uint64_t number, std::string_view record) {
      const auto entry = lent_slots.find(static_cast<Index>(number));
      if (entry != lent_slots.end()) keep(entry->second, record);
    });
  }
}

void ScoredModels::visit_posteriors(std::span<const Index> slots, const PosteriorVisitor& use) {
  std::vector<Index> unknown;
  for (const Index slot : slots) {
    const auto known = posteriors.find(slot);
    known == posteriors.end() ? unknown.push_back(slot) : use(slot, known->second);
  }
  const Work averaging =
      work("averaging coefficients", Effort::averaged, [&](Index slot, std::string_view record) {
        if (take<Score>(record).has_value()) use(slot, take_all<MeanAndSd>(record));
      });
  const Index recalled = pool_.recall(averaging, unknown);
  pool_.map(averaging, unknown, recalled);
}

bool ScoredModels::is_ranked() const {
  if (space.repeats) return false;
  // Two that differ settle it.
  std::vector<std::uint64_t> observed;
  for (auto model = own.begin(); model != own.end() && observed.size() < 2; ++model) {
    if (model->score.has_value() && (observed.empty() || model->score.observed != observed[0]))
      observed.push_back(model->score.observed);
  }
  observed = peers.join(observed);
  return std::ranges::adjacent_find(observed, std::not_equal_to()) == observed.end();
}

}  // namespace cuelbo::detail
