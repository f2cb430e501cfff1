#include <fmt/format.h>

#include <mutex>
#include <set>

#include "base/require.hpp"
#include "base/text.hpp"
#include "core/drawn_prior.hpp"
#include "core/safe_ranges.hpp"
#include "core/target.hpp"
#include "cuelbo/callback.hpp"
#include "runtime/relay.hpp"

namespace cuelbo {
namespace detail {
namespace {

class CallbackEvaluator final : public Evaluator {
 public:
  CallbackEvaluator(const Callback& callback, std::optional<Index> set, Backend& backend)
      : callback_(callback),
        set_(set),
        backend_(backend),
        dim_(size_of(callback.names)),
        relay_(set ? backend.relay() : nullptr) {
    if (callback.memory == Memory::device && backend.device() != Device::cuda && !relay_) {
      throw InputError(
          fmt::format("{} works on device memory, so it needs a CUDA context", callback.name));
    }
  }

  void prepare(Workspace& workspace, const Evaluation& e) override {
    centre_ = workspace.copy_of(e.centre);
    arrays_ = workspace.array<double>(e.capacity * (2 * dim_ + 1));
    if (!set_) return;
    host_sets_.assign(to_size(e.capacity), *set_);
    sets_ = callback_.memory == Memory::device ? workspace.copy_of<Index>(host_sets_)
                                               : host_sets_.data();
  }

  void evaluate(const Chunk& chunk) override {
    // One block holds z, the log densities and the gradients, so each way takes a single copy.
    const Index inputs = chunk.draws * dim_;
    const Index outputs = chunk.draws + (chunk.gradient ? inputs : 0);
    const auto lay_out = [&](double* block) {
      return Draws{to_size(chunk.draws), to_size(dim_), block, block + inputs,
                   chunk.gradient ? block + inputs + chunk.draws : nullptr};
    };
    Draws draws = lay_out(arrays_);
    const kernels::Exchange exchange{{chunk.draws, dim_}, draws.log_density, draws.gradient};
    backend_.run(kernels::ExportDraws{exchange, centre_, chunk.deviation, arrays_});

    const bool copies = callback_.memory == Memory::host && backend_.device() != Device::cpu;
    if (copies) {
      on_host_.resize(to_size(inputs + outputs));
      backend_.download(on_host_.data(), arrays_, on_host_.size() * sizeof(double));
      draws = lay_out(on_host_.data());
    } else {
      draws.stream = backend_.stream();
      draws.gpu = backend_.gpu();
    }
    draws.sets = sets_;
    relay_ != nullptr ? relay_->call(callback_, draws)
                      : backend_.lend([&] { callback_.evaluate(draws); });
    if (copies)
      backend_.upload(exchange.log_densities, draws.log_density, to_size(outputs) * sizeof(double));

    backend_.run(kernels::ImportDensities{exchange, chunk.log_weights, chunk.gradient});
  }

 private:
  const Callback& callback_;
  std::optional<Index> set_;
  Backend& backend_;
  Index dim_;
  Relay* relay_;
  std::vector<Index> host_sets_;
  const Index* sets_ = nullptr;
  const double* centre_ = nullptr;
  double* arrays_ = nullptr;
  std::vector<double> on_host_;
};

class CallbackTarget final : public Density, public DrawnPrior, public SafeRanges {
 public:
  CallbackTarget(ModelInfo info, std::shared_ptr<const Callback> callback,
                 std::optional<Index> set = {}, std::vector<double> start = {})
      : Density(std::move(info)),
        shared_(std::move(callback)),
        callback_(*shared_),
        set_(set),
        start_(std::move(start)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<CallbackEvaluator>(callback_, set_, backend);
  }
  [[nodiscard]] Abilities abilities() const override {
    return {.gradient = callback_.has_gradient,
            .by_user = true,
            .normalised = callback_.unnormalised.empty(),
            .calls_back = callback_.memory,
            .shares_calls = set_.has_value()};
  }
  [[nodiscard]] std::span<const double> prior_draws() const override {
    return callback_.prior_draws;
  }
  [[nodiscard]] std::span<const std::array<double, 2>> safe_ranges() const override {
    return callback_.safe_ranges;
  }
  [[nodiscard]] Guess guess(Backend& /*backend*/) const override {
    return Guess::cold(start_.empty() ? callback_.start : start_);
  }
  /// It is not known, so it is taken to be that of a small solver.
  [[nodiscard]] double cost() const override { return 5e5; }
  [[nodiscard]] Workload draw_workload() const override {
    if (callback_.memory == Memory::host) return {};
    return {.need = Need{Device::cuda, callback_.name + " works on device memory"}};
  }

  [[nodiscard]] bool derives() const override { return !callback_.reported.empty(); }
  [[nodiscard]] std::vector<std::string> reported() const override {
    return derives() ? callback_.reported : Target::reported();
  }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> tuned) const override {
    if (!derives()) return Target::constrain(draws, tuned);
    std::vector<double> values(draws.size() / to_size(dim()) * callback_.reported.size());
    if (!values.empty()) callback_.report(draws, values);
    return values;
  }

 private:
  std::shared_ptr<const Callback> shared_;
  const Callback& callback_;
  std::optional<Index> set_;
  std::vector<double> start_;
};

void require_distinct(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty() || !seen.insert(name).second)
      throw InputError(fmt::format("a callback's name {} is empty or used twice", in_quotes(name)));
  }
}

void require_start(const std::vector<double>& start, std::size_t dim) {
  if (start.size() != dim) {
    throw InputError(
        fmt::format("a callback with {} names has a start of {} values", dim, start.size()));
  }
  require_points(start, dim);
}

/// Checks the callback, and gives it a start if it has none.
ModelInfo describe_callback(Callback& callback) {
  if (!callback.evaluate) throw InputError("a callback needs its evaluate function");
  const std::size_t dim = callback.names.size();
  require_between<std::size_t>("the number of a callback's names", dim, 1, 1 << 20);
  if (callback.start.empty()) callback.start.resize(dim);
  require_start(callback.start, dim);
  if (!callback.prior_draws.empty()) require_points(callback.prior_draws, dim);
  if (callback.reported.empty() == static_cast<bool>(callback.report))
    throw InputError("a callback's report function and its reported names need each other");
  if (!callback.safe_ranges.empty() && callback.safe_ranges.size() != callback.reported.size()) {
    throw InputError(fmt::format("a callback that reports {} values has {} safe ranges",
                                 callback.reported.size(), callback.safe_ranges.size()));
  }
  require_distinct(callback.names);
  require_distinct(callback.reported);
  ModelInfo info{callback.name, callback.observations, {}, callback.unnormalised};
  info.priors = callback.priors;
  for (const std::string& name : callback.names) info.parameters.push_back({name, ""});
  return info;
}

}  // namespace
}  // namespace detail

Model make_callback_model(Callback callback) {
  ModelInfo info = detail::describe_callback(callback);
  return Model(std::make_shared<detail::CallbackTarget>(
      std::move(info), std::make_shared<const Callback>(std::move(callback))));
}

std::vector<Model> make_callback_models(Callback callback, const std::vector<DataSet>& sets) {
  using namespace detail;
  const ModelInfo common = describe_callback(callback);
  if (sets.empty()) throw InputError(callback.name + " has no data sets");
  if (callback.report) {
    callback.report = [mutex = std::make_shared<std::mutex>(), report = std::move(callback.report)](
                          std::span<const double> z, std::span<double> values) {
      const std::scoped_lock lock(*mutex);
      report(z, values);
    };
  }
  const auto shared = std::make_shared<const Callback>(std::move(callback));
  std::vector<Model> models;
  models.reserve(sets.size());
  for (const DataSet& set : sets) {
    const Index place = size_of(models);
    ModelInfo info = common;
    info.call = set.name.empty() ? fmt::format("{}[{}]", common.call, place + 1) : set.name;
    info.observations = set.observations.value_or(common.observations);
    // Evidences of different data must never be ranked, so unstated data count as different.
    if (info.observations.rows == 0) info.observations.fingerprint = to_size(place) + 1;
    if (!set.start.empty())
      for_option(info.call, [&] { require_start(set.start, common.parameters.size()); });
    models.emplace_back(
        std::make_shared<CallbackTarget>(std::move(info), shared, place, set.start));
  }
  return models;
}

}  // namespace cuelbo
