#include <fmt/format.h>

#include <set>

#include "base/require.hpp"
#include "base/text.hpp"
#include "core/drawn_prior.hpp"
#include "core/safe_ranges.hpp"
#include "core/target.hpp"
#include "cuelbo/callback.hpp"

namespace cuelbo {
namespace detail {
namespace {

class CallbackEvaluator final : public Evaluator {
 public:
  CallbackEvaluator(const Callback& callback, Backend& backend)
      : callback_(callback), backend_(backend), dim_(size_of(callback.names)) {
    if (callback.memory == Memory::device && backend.device() != Device::cuda) {
      throw InputError(
          fmt::format("{} works on device memory, so it needs a CUDA context", callback.name));
    }
  }

  void prepare(Workspace& workspace, const Evaluation& e) override {
    centre_ = workspace.copy_of(e.centre);
    arrays_ = workspace.array<double>(e.capacity * (2 * dim_ + 1));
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
    backend_.lend([&] { callback_.evaluate(draws); });
    if (copies)
      backend_.upload(exchange.log_densities, draws.log_density, to_size(outputs) * sizeof(double));

    backend_.run(kernels::ImportDensities{exchange, chunk.log_weights, chunk.gradient});
  }

 private:
  const Callback& callback_;
  Backend& backend_;
  Index dim_;
  const double* centre_ = nullptr;
  double* arrays_ = nullptr;
  std::vector<double> on_host_;
};

class CallbackTarget final : public Density, public DrawnPrior, public SafeRanges {
 public:
  CallbackTarget(ModelInfo info, Callback callback)
      : Density(std::move(info)), callback_(std::move(callback)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<CallbackEvaluator>(callback_, backend);
  }
  [[nodiscard]] Abilities abilities() const override {
    return {.gradient = callback_.has_gradient,
            .by_user = true,
            .normalised = callback_.unnormalised.empty(),
            .calls_back = callback_.memory};
  }
  [[nodiscard]] std::span<const double> prior_draws() const override {
    return callback_.prior_draws;
  }
  [[nodiscard]] std::span<const std::array<double, 2>> safe_ranges() const override {
    return callback_.safe_ranges;
  }
  [[nodiscard]] Guess guess(Backend& /*backend*/) const override {
    return Guess::cold(callback_.start);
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
  Callback callback_;
};

void require_distinct(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty() || !seen.insert(name).second)
      throw InputError(fmt::format("a callback's name {} is empty or used twice", in_quotes(name)));
  }
}

}  // namespace
}  // namespace detail

Model make_callback_model(Callback callback) {
  if (!callback.evaluate) throw InputError("a callback needs its evaluate function");
  const std::size_t dim = callback.names.size();
  detail::require_between<std::size_t>("the number of a callback's names", dim, 1, 1 << 20);
  if (callback.start.empty()) callback.start.resize(dim);
  if (callback.start.size() != dim) {
    throw InputError(fmt::format("a callback with {} names has a start of {} values", dim,
                                 callback.start.size()));
  }
  detail::require_points(callback.start, dim);
  if (!callback.prior_draws.empty()) detail::require_points(callback.prior_draws, dim);
  if (callback.reported.empty() == static_cast<bool>(callback.report))
    throw InputError("a callback's report function and its reported names need each other");
  if (!callback.safe_ranges.empty() && callback.safe_ranges.size() != callback.reported.size()) {
    throw InputError(fmt::format("a callback that reports {} values has {} safe ranges",
                                 callback.reported.size(), callback.safe_ranges.size()));
  }
  detail::require_distinct(callback.names);
  detail::require_distinct(callback.reported);
  ModelInfo info{callback.name, callback.observations, {}, callback.unnormalised};
  info.priors = callback.priors;
  for (const std::string& name : callback.names) info.parameters.push_back({name, ""});
  return Model(std::make_shared<detail::CallbackTarget>(std::move(info), std::move(callback)));
}

}  // namespace cuelbo
