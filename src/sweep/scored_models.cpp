#include "sweep/scored_models.hpp"

#include <algorithm>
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
    : space(of), pool_(pool) {
  for (std::size_t worker = 0; worker < pool.workers(); ++worker) {
    scorers_.push_back(std::make_unique<Scorer>(pool.session(worker), space, options));
  }
}

Index ScoredModels::run(std::string_view task, Index count,
                        const std::function<Index(Index)>& model_at, Effort effort,
                        const std::function<void(Index, std::string_view)>& use) {
  return pool_.map(
      {task, count, least_share(effort, pool_.session(0).backend(), space),
       [&](Index item) {
         return Hash()
             .add(key(model_at(item)).hash())
             .add(static_cast<std::uint64_t>(effort))
             .value();
       },
       [&](std::size_t worker, std::span<const Index> items, std::string& records) {
         Scorer& scorer = *scorers_[worker];
         records.reserve(items.size() * (sizeof(Score) + 16));
         if (effort == Effort::screened && space.has_room()) {
           pool_.session(worker).backend().side_by_side(size_of(items), [&](Index i) {
             // A failure comes again when the model is scored, and is named then.
             if (space.has_room())
               failure_of([&] { return space.problem(key(model_at(items[to_size(i)])).base); });
           });
         }
         scorer.start(effort, records);
         for (const Index item : items) {
           const Index model = model_at(item);
           scorer.add(to_size(item), key(model), score(model));
         }
         scorer.finish();
       },
       [&](Index item, std::string_view record) { use(model_at(item), record); },
       [effort](std::string_view record) { return is_sound(record, effort); }});
}

void ScoredModels::keep(Index model, std::string_view record) {
  const Score& own = scores[to_size(model)] = take<Score>(record);
  if (own.state == Score::State::failed) {
    failures[model] = record;
    posteriors.erase(model);
  } else if (!record.empty()) {
    posteriors[model] = take_all<MeanAndSd>(record);
  }
}

void ScoredModels::screen(std::vector<Key> more) {
  const Index first = size_of(keys);
  const Index count = size_of(more);
  if (keys.empty()) {
    keys = std::move(more);
  } else {
    keys.insert(keys.end(), more.begin(), more.end());
  }
  scores.resize(keys.size());
  resumed += run(
      space.search > 0 ? "searching" : "screening models", count,
      [first](Index item) { return first + item; }, Effort::screened,
      [this](Index model, std::string_view record) { keep(model, record); });
  std::vector<Index> hard;
  for (Index model = first; model < first + count; ++model) {
    if (score(model).state == Score::State::needs_fit) hard.push_back(model);
  }
  rescore(hard, first_fit(space, size_of(keys)));
}

void ScoredModels::rescore(const std::vector<Index>& models, Effort effort) {
  run(
      effort == Effort::refined ? "refining models" : "fitting hard models", size_of(models),
      [&](Index item) { return models[to_size(item)]; }, effort,
      [this](Index model, std::string_view record) { keep(model, record); });
}

void ScoredModels::visit_posteriors(
    const std::vector<Index>& models,
    const std::function<void(Index, const std::vector<MeanAndSd>&)>& use) {
  std::vector<Index> unknown;
  for (const Index model : models) {
    const auto known = posteriors.find(model);
    known == posteriors.end() ? unknown.push_back(model) : use(model, known->second);
  }
  run(
      "averaging coefficients", size_of(unknown),
      [&](Index item) { return unknown[to_size(item)]; }, Effort::averaged,
      [&](Index model, std::string_view record) {
        if (take<Score>(record).has_value()) use(model, take_all<MeanAndSd>(record));
      });
}

bool ScoredModels::is_ranked() const {
  const auto first = std::ranges::find_if(scores, &Score::has_value);
  return !space.repeats && std::ranges::all_of(scores, [&](const Score& s) {
    return !s.has_value() || s.observed == first->observed;
  });
}

std::vector<std::int32_t> ScoredModels::order() const {
  if (!is_ranked()) {
    std::vector<std::int32_t> given(keys.size());
    std::iota(given.begin(), given.end(), 0);
    return given;
  }
  std::vector<double> values(keys.size());
  for (Index model = 0; model < size_of(keys); ++model)
    values[to_size(model)] = log_posterior(model);
  std::vector<std::int32_t> ranking;
  pool_.collective([&] {
    ranking = pool_.session(0).backend().rank(values);
    return "";
  });
  return ranking;
}

}  // namespace cuelbo::detail
