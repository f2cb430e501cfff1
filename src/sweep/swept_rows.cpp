#include "sweep/swept_rows.hpp"

namespace cuelbo::detail {
namespace {

/// The tags of the records that describe a model.
enum Text : std::uint64_t { kCall, kGroup, kOutline, kFailure, kMarginal };

}  // namespace

void SweptRows::describe(Index slot, std::string& records) const {
  const Space& space = scored_.space;
  const ScoredModel& model = scored_.at(slot);
  std::string texts;
  add_record(texts, kCall, space.call(model.key));
  add_record(texts, kGroup, space.group(model.key));
  if (with_posteriors_) add_record(texts, kOutline, space.outline(model.key));
  if (!model.score.has_value()) {
    add_record(texts, kFailure, scored_.failures.at(slot));
  } else if (with_posteriors_ && scored_.posteriors.contains(slot)) {
    const std::vector<std::string> names = space.reported(model.key);
    for (std::size_t j = 0; j < names.size(); ++j) {
      const MeanAndSd moments = moments_at(scored_.posteriors.at(slot), j);
      if (!std::isnan(moments.mean)) add_record(texts, kMarginal, bytes_of_one(moments), names[j]);
    }
  }
  add_record(records, 0, bytes_of_one(model), texts);
}

std::vector<SweptRows::Described> SweptRows::read(const std::vector<std::string>& shares) const {
  std::vector<Described> all;
  for (const std::string& share : shares) {
    for_each_record(share, [&](std::uint64_t /*tag*/, std::string_view record) {
      const auto model = take<ScoredModel>(record);
      all.push_back({ranking_.order().place(model), model, record});
    });
  }
  if (shares.size() > 1) std::ranges::sort(all, {}, &Described::place);
  return all;
}

SweptRows::Rival SweptRows::rival(const ScoredModel& model) const {
  return {ranking_.order().place(model), model.score.error, model.score.has_value()};
}

SweptModel SweptRows::row(const Described& described, Index rank, const Rival& next) const {
  const Score& score = described.model.score;
  const double probability = ranking_.probability(described.model);
  SweptModel row{.call = {},
                 .rank = rank + 1,
                 .status = score.status(),
                 .log_evidence = score.evidence(),
                 .elbo = score.elbo,
                 .elbo_error = score.elbo_error,
                 .probability = probability,
                 .evidence_kind = score.kind};
  described.model.key.terms.for_each(
      [&](std::size_t term) { row.terms.push_back(scored_.space.terms[term]); });
  const std::array texts{&row.call, &row.group, &row.outline, &row.failure};
  for_each_record(described.texts, [&](std::uint64_t tag, std::string_view text) {
    if (tag == kMarginal) {
      const auto [mean, sd] = take<MeanAndSd>(text);
      row.posterior.push_back({std::string(text), mean, sd});
    } else {
      *texts.at(tag) = text;
    }
  });
  if (!ranking_.has_probabilities() || score.kind != EvidenceKind::evidence) {
    row.probability = row.probability_error = kernels::kNotANumber;
  } else if (score.has_value()) {
    row.probability_error = ranking_.error(probability, Ranking::noise(probability, score));
  }
  constexpr double kRounding = 1e-9;
  row.too_close_to_next =
      ranking_.order().ranked() && score.has_value() && next.has_value &&
      next.place.cost - described.place.cost <= 2 * std::hypot(score.error, next.error) + kRounding;
  return row;
}

std::vector<SweptRows::Rival> SweptRows::first_from(const std::vector<Index>& positions) const {
  const Order& order = ranking_.order();
  std::vector<Rival> first;
  first.reserve(positions.size());
  for (const Index position : positions)
    first.push_back(position < order.size() ? rival(order.at(position)) : Rival());
  const std::vector<Rival> all = scored_.peers.join(first);
  for (std::size_t i = 0; i < all.size(); ++i) {
    Rival& so_far = first[i % first.size()];
    if (all[i].place < so_far.place) so_far = all[i];
  }
  return first;
}

void SweptRows::visit_first(Index count, const std::function<void(SweptModel)>& use) const {
  constexpr Index kPage = Index{1} << 12;
  const Order& order = ranking_.order();
  for (Index first = 0, position = 0; first < count; first += kPage) {
    std::string records;
    for (const Index end = order.own_in_first(std::min(first + kPage, count)); position < end;)
      describe(order.slot(position++), records);
    const Rival after = first_from({position})[0];
    const std::vector<std::string> shares = scored_.peers.gather(std::move(records));
    if (!use) continue;
    const std::vector<Described> page = read(shares);
    for (std::size_t i = 0; i < page.size(); ++i) {
      use(row(page[i], first + static_cast<Index>(i),
              i + 1 < page.size() ? rival(page[i + 1].model) : after));
    }
  }
}

std::vector<SweptModel> SweptRows::of(const std::vector<ScoredModel>& models) const {
  const Order& order = ranking_.order();
  std::string records;
  std::vector<Index> before;
  std::vector<Index> after;
  for (const ScoredModel& model : models) {
    Index position = order.own_before(order.place(model));
    before.push_back(position);
    if (position < order.size() && order.at(position).number == model.number)
      describe(order.slot(position++), records);
    after.push_back(position);
  }
  const std::vector<Index> ranks = scored_.peers.sum_each(before);
  const std::vector<Rival> next = first_from(after);
  const std::vector<std::string> shares = scored_.peers.gather(std::move(records));
  std::vector<SweptModel> rows;
  for (const Described& described : read(shares))
    rows.push_back(row(described, ranks[rows.size()], next[rows.size()]));
  return rows;
}

}  // namespace cuelbo::detail
