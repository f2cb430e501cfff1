#pragma once

#include "core/findings.hpp"
#include "cuelbo/sweep.hpp"
#include "models/catalogue.hpp"
#include "parallel/failure.hpp"
#include "parallel/fingerprints.hpp"
#include "sweep/call_text.hpp"
#include "sweep/problem.hpp"
#include "sweep/sweep_priors.hpp"

namespace cuelbo::detail {

inline constexpr Index kMostSweptModels = Index{1} << 22;

/// Gives a call's text as a checkpoint's identity has it.
using Respell = std::function<std::string(std::string call, const TableData& table)>;

/// The models that a sweep may score. Several threads use it at once.
class Space {
 public:
  virtual ~Space() = default;

  /// The first keys are those of every model, or where a search starts.
  [[nodiscard]] virtual Index first_key_count() const = 0;
  /// Visits those with these numbers, which ascend.
  virtual void visit_first_keys(std::span<const Index> numbers, const KeyVisitor& visit) const = 0;
  /// These two throw for a model that cannot be built.
  [[nodiscard]] virtual std::shared_ptr<const Problem> problem(std::size_t base) const = 0;
  [[nodiscard]] virtual Model model(const Key& key) const = 0;

  /// Whether it would keep another problem that it built.
  [[nodiscard]] virtual bool has_room() const { return false; }

  /// A problem for this model alone, if its priors are not a part of its base's.
  [[nodiscard]] virtual std::shared_ptr<const Problem> own_problem(const Key& /*key*/) const {
    return nullptr;
  }
  /// Whether the user chose any of the model's priors. It builds nothing.
  [[nodiscard]] virtual bool states_priors(const Key& key) const {
    const ModelCall own = parse_model_call(call(key));
    return own.prior_scale || !own.priors.empty();
  }

  /// A hash of the data and the models, but for what `priors` and `adapt_priors` say.
  [[nodiscard]] virtual Hash hash_inputs(const Respell& respell) const = 0;
  /// A hash of what hash_inputs leaves out.
  [[nodiscard]] virtual Hash hash_priors() const = 0;
  [[nodiscard]] virtual FirstReleasePriors compare_priors() const = 0;
  /// Those that the user built, or a sample of them.
  [[nodiscard]] virtual std::span<const Model> given_models() const { return {}; }

  [[nodiscard]] virtual std::string call(const Key& key) const = 0;
  /// The names of the values in the model's posterior.
  [[nodiscard]] virtual std::vector<std::string> reported(const Key& key) const {
    const std::shared_ptr<const Problem> own = problem(key.base);
    if (!own->is_plain) return model(key).reported();
    std::vector<std::string> names;
    for (Parameter& parameter : own->parameters_of(key)) names.push_back(std::move(parameter.name));
    return names;
  }
  /// As SweptModel::outline.
  [[nodiscard]] virtual std::string outline(const Key& /*key*/) const { return {}; }
  [[nodiscard]] virtual std::string group(const Key& /*key*/) const { return {}; }
  /// Up to a constant.
  [[nodiscard]] virtual double log_prior(const Key& /*key*/) const { return 0; }
  /// For a search: the models one step away.
  [[nodiscard]] virtual std::vector<Key> neighbours(const Key& /*key*/) const { return {}; }

  std::vector<std::string> terms;  ///< What a Key's bits stand for.
  bool repeats = false;            ///< Whether the models are never to be ranked.
  bool differ = false;             ///< Whether some are known to be of different observations.
  bool by_user = false;            ///< Whether some may be traced models or callbacks,
  bool shares_calls = false;       ///< and some are known to be as in Abilities.
  bool is_given = false;           ///< Whether the user builds them.
  Index search = 0;
  double possible = 0;                      ///< As in SearchCoverage.
  std::vector<std::string> model_warnings;  ///< As in ModelInfo, if the models share them.
  Findings findings;
};

/// The table, or the models, must outlive the space.
std::unique_ptr<Space> subset_space(const TableData& table, const Subsets& subsets,
                                    const ModelOptions& options);
std::unique_ptr<Space> repeat_space(const TableData& table, const Repeats& repeats,
                                    const ModelOptions& options);
std::unique_ptr<Space> call_space(const TableData& table, const std::vector<std::string>& calls,
                                  const ModelOptions& options);
std::unique_ptr<Space> series_space(const ModelSeries& series);
std::unique_ptr<Space> model_space(const std::vector<Model>& models);

}  // namespace cuelbo::detail
