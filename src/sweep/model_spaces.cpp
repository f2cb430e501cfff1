// Spaces of models that the user builds.
#include <mutex>
#include <set>

#include "sweep/list_space.hpp"
#include "sweep/score.hpp"

namespace cuelbo::detail {
namespace {

void note_kind(Space& space, const Model& model, const Model& first) {
  const Abilities able = model.target()->abilities();
  space.by_user |= able.by_user;
  space.shares_calls |= able.shares_calls;
  space.differ |= observed_by(model.info().observations) != observed_by(first.info().observations);
}

class ModelSpace final : public ListSpace {
 public:
  explicit ModelSpace(const std::vector<Model>& models) : models_(models) {
    number_models(models.size());
    is_given = true;
    for (const Model& model : models) note_kind(*this, model, models[0]);
    // Nobody expects a callback's data sets to be ranked, so there is nothing to warn of.
    repeats = differ && shares_calls;
  }

  [[nodiscard]] std::span<const Model> given_models() const override { return models_; }
  [[nodiscard]] bool states_priors(const Key& key) const override {
    return !models_[key.base].target()->stated_priors().empty();
  }

  [[nodiscard]] Hash hash_inputs(const Respell& /*respell*/) const override {
    Hash hash;
    for (const Model& own : models_) add_description(hash, own, FirstReleasePriors::describe(own));
    return hash;
  }

  [[nodiscard]] Hash hash_priors() const override {
    Hash hash;
    for (const Model& own : models_) hash.add_text(own.info().call);
    return hash;
  }

  [[nodiscard]] FirstReleasePriors compare_priors() const override {
    FirstReleasePriors first;
    for (const Model& own : models_) {
      // Priors that adapted are in the identity already.
      if (const auto call = FirstReleasePriors::call_of(own)) first.compare(*call, false);
    }
    return first;
  }

  [[nodiscard]] std::shared_ptr<const Problem> problem(std::size_t base) const override {
    return std::make_shared<Problem>(make_problem(models_[base]));
  }
  [[nodiscard]] Model model(const Key& key) const override { return models_[key.base]; }
  [[nodiscard]] std::string call(const Key& key) const override {
    return models_[key.base].info().call;
  }

 private:
  const std::vector<Model>& models_;
};

class SeriesSpace final : public ListSpace {
 public:
  explicit SeriesSpace(const ModelSeries& series) : series_(series) {
    if (!series.build) throw InputError("a series of models needs its build function");
    if (!series.names.empty() && series.names.size() != series.count) {
      throw InputError(
          fmt::format("a series of {} models has {} names", series.count, series.names.size()));
    }
    number_models(series.count);
    outlines_.resize(series.count);
    is_given = by_user = true;
    // A few models show whether these are of many data sets, or of one under many settings.
    constexpr std::size_t kSampled = 8;
    for (std::size_t i = 0, count = std::min(kSampled, series.count); i < count; ++i)
      failure_of([&] { sample_.push_back(model({.base = i * series.count / count})); });
    for (const Model& own : sample_) note_kind(*this, own, sample_[0]);
    repeats = differ;
  }

  [[nodiscard]] std::span<const Model> given_models() const override { return sample_; }
  [[nodiscard]] bool states_priors(const Key& key) const override {
    return outline_of(key).states_priors;
  }

  [[nodiscard]] Hash hash_inputs(const Respell& /*respell*/) const override {
    Hash hash = Hash().add(series_.count);
    for (const Model& own : sample_) add_description(hash, own);
    for (const std::string& name : series_.names) hash.add_text(name);
    return hash;
  }
  [[nodiscard]] Hash hash_priors() const override { return {}; }
  [[nodiscard]] FirstReleasePriors compare_priors() const override { return {}; }

  [[nodiscard]] std::shared_ptr<const Problem> problem(std::size_t base) const override {
    // Only regressions have one, and it would cost any other model a second building.
    const bool has_regressions = std::ranges::any_of(
        sample_, [](const Model& own) { return regression_of(own) != nullptr; });
    return has_regressions ? std::make_shared<Problem>(make_problem(model({.base = base})))
                           : no_problem_;
  }

  [[nodiscard]] Model model(const Key& key) const override {
    const std::scoped_lock lock(mutex_);
    const Outline*& outline = outlines_[key.base];
    if (outline == nullptr) outline = &no_outline_;
    Model made = series_.build(key.base);
    outline =
        &*distinct_
              .insert({made.info().call, made.reported(), !made.target()->stated_priors().empty()})
              .first;
    return made;
  }
  [[nodiscard]] std::string call(const Key& key) const override { return outline_of(key).call; }
  [[nodiscard]] std::vector<std::string> reported(const Key& key) const override {
    return outline_of(key).reported;
  }
  [[nodiscard]] std::string group(const Key& key) const override {
    return series_.names.empty() ? std::to_string(key.base) : series_.names[key.base];
  }

 private:
  /// What a report needs of a model. Most of a series have the same.
  struct Outline {
    std::string call;
    std::vector<std::string> reported;
    bool states_priors = false;

    auto operator<=>(const Outline&) const = default;
  };

  /// It builds only a model that was scored elsewhere.
  [[nodiscard]] const Outline& outline_of(const Key& key) const {
    const auto known = [&] {
      const std::scoped_lock lock(mutex_);
      return outlines_[key.base];
    };
    if (known() == nullptr) failure_of([&] { return model(key); });
    return *known();
  }

  const ModelSeries& series_;
  std::vector<Model> sample_;
  std::shared_ptr<const Problem> no_problem_ = std::make_shared<Problem>();
  Outline no_outline_;
  mutable std::mutex mutex_;
  mutable std::set<Outline> distinct_;
  mutable std::vector<const Outline*> outlines_;
};

}  // namespace

std::unique_ptr<Space> model_space(const std::vector<Model>& models) {
  return std::make_unique<ModelSpace>(models);
}

std::unique_ptr<Space> series_space(const ModelSeries& series) {
  return std::make_unique<SeriesSpace>(series);
}

}  // namespace cuelbo::detail
