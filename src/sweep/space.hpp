#pragma once

#include "cuelbo/sweep.hpp"
#include "parallel/fingerprints.hpp"
#include "sweep/call_text.hpp"
#include "sweep/problem.hpp"
#include "sweep/sweep_priors.hpp"

namespace cuelbo::detail {

inline constexpr Index kMostSweptModels = Index{1} << 22;

/// The models that a sweep may score. Several threads use it at once.
class Space {
 public:
  virtual ~Space() = default;

  /// Every model, or where a search starts.
  [[nodiscard]] virtual std::vector<Key> first_keys() const = 0;
  /// These two throw for a model that cannot be built.
  [[nodiscard]] virtual std::shared_ptr<const Problem> problem(std::size_t base) const = 0;
  [[nodiscard]] virtual Model model(const Key& key) const = 0;

  /// A problem for this model alone, if its priors are not a part of its base's.
  [[nodiscard]] virtual std::shared_ptr<const Problem> own_problem(const Key& /*key*/) const {
    return nullptr;
  }
  [[nodiscard]] virtual FirstReleasePriors compare_priors() const = 0;

  [[nodiscard]] virtual std::string call(const Key& key) const = 0;
  [[nodiscard]] virtual std::string group(const Key& /*key*/) const { return {}; }
  /// Up to a constant.
  [[nodiscard]] virtual double log_prior(const Key& /*key*/) const { return 0; }
  /// For a search: the models one step away.
  [[nodiscard]] virtual std::vector<Key> neighbours(const Key& /*key*/) const { return {}; }

  std::vector<std::string> terms;  ///< What a Key's bits stand for.
  bool repeats = false;            ///< Whether the models are never to be ranked.
  Index search = 0;
  double possible = 0;  ///< As in SearchCoverage.
  std::vector<std::string> warnings;
  Hash identity;        ///< Of all but what the calls' `priors` and `adapt_priors` say.
  Hash prior_identity;  ///< Of the rest.
  /// `identity` as release 1.0.0 had it, when dates, units and booleans were levels without
  /// factor().
  Hash bare_identity;

 protected:
  /// Calls `add(hash, spell)` for both of those, where `spell` gives a call's text for that hash.
  template <class Add>
  void identify(const TableData& table, const Add& add) {
    add_table(identity, table);
    bare_identity = identity;
    add(identity, [](const std::string& call) { return call; });
    add(bare_identity, [&](const std::string& call) { return with_bare_levels(call, table); });
  }
};

/// The table, or the models, must outlive the space.
std::unique_ptr<Space> subset_space(const TableData& table, const Subsets& subsets,
                                    const ModelOptions& options);
std::unique_ptr<Space> repeat_space(const TableData& table, const Repeats& repeats,
                                    const ModelOptions& options);
std::unique_ptr<Space> call_space(const TableData& table, const std::vector<std::string>& calls,
                                  const ModelOptions& options);
std::unique_ptr<Space> model_space(const std::vector<Model>& models);

}  // namespace cuelbo::detail
