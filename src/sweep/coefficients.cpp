#include "sweep/coefficients.hpp"

#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {
namespace {

/// Whether their coefficients are on one scale.
bool share_link(Likelihood first, Likelihood second) {
  const LikelihoodTraits& a = traits_of(first);
  const LikelihoodTraits& b = traits_of(second);
  return a.link == b.link && a.is_transformed == b.is_transformed &&
         (!a.is_transformed || first == second);
}

}  // namespace

std::optional<Coefficients> Coefficients::of(const ScoredModels& scored, const Order& order,
                                             Index count) {
  Coefficients all;
  bool match = true;
  for (Index position = 0; match && position < count; ++position) {
    const ScoredModel& model = order.at(position);
    const std::size_t base = model.key.base;
    if (model.score.has_evidence() && !all.bases_.contains(base))
      match = all.admit(base, *scored.space.problem(base), order.place(model));
  }
  if (scored.peers.any(!match) || !all.agree(scored.peers)) return std::nullopt;
  return all;
}

bool Coefficients::admit(Likelihood likelihood) {
  if (likelihood_.empty()) likelihood_.push_back(likelihood);
  return share_link(likelihood_[0], likelihood);
}

bool Coefficients::admit(const std::string& name, const Column& column) {
  const auto [entry, is_new] = numbers_.try_emplace(name, size());
  if (is_new) {
    names_.push_back(name);
    columns_.push_back(column);
  }
  const Column& first = columns_[to_size(entry->second)];
  return first.centre == column.centre && first.scale == column.scale;
}

bool Coefficients::admit(std::size_t base, const Problem& problem, const Place& first) {
  if (!problem.likelihood || !admit(*problem.likelihood)) return false;
  Base& own = bases_[base];
  own.columns.features = problem.features;
  own.columns.terms = problem.terms;
  for (std::size_t j = 0; j < problem.features; ++j) {
    const Parameter& p = problem.info.parameters[j];
    if (!admit(p.name, {first, j, p.centre, p.scale})) return false;
    own.numbers.push_back(numbers_.at(p.name));
  }
  return true;
}

/// Admits the columns of all the processes afresh, in order.
bool Coefficients::agree(Peers& peers) {
  for (const Likelihood theirs : peers.join(likelihood_)) {
    if (!admit(theirs)) return false;
  }
  std::string own;
  for (std::size_t i = 0; i < size(); ++i) add_record(own, 0, bytes_of_one(columns_[i]), names_[i]);
  std::vector<std::pair<Column, std::string>> all;
  for (const std::string& share : peers.gather(std::move(own))) {
    for_each_record(share, [&](std::uint64_t /*tag*/, std::string_view record) {
      const auto column = take<Column>(record);
      all.emplace_back(column, record);
    });
  }
  std::ranges::sort(all, {}, [](const auto& c) { return std::pair(c.first.first, c.first.index); });

  const std::vector<std::string> own_names = std::exchange(names_, {});
  columns_.clear();
  numbers_.clear();
  for (const auto& [column, name] : all) {
    if (!admit(name, column)) return false;
  }
  for (auto& [key, base] : bases_) {
    for (std::int32_t& number : base.numbers) number = numbers_.at(own_names[to_size(number)]);
  }
  return true;
}

const std::vector<std::int32_t>& Coefficients::numbers_in(const Key& key) {
  const Base& base = bases_.at(key.base);
  chosen_.clear();
  base.columns.choose_columns(key, chosen_);
  for (std::int32_t& column : chosen_) column = base.numbers[to_size(column)];
  return chosen_;
}

}  // namespace cuelbo::detail
