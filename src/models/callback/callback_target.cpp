#include <fmt/format.h>

#include <set>

#include "base/require.hpp"
#include "base/text.hpp"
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

class CallbackTarget final : public Density {
 public:
  CallbackTarget(ModelInfo info, Callback callback)
      : Density(std::move(info)), callback_(std::move(callback)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<CallbackEvaluator>(callback_, backend);
  }
  [[nodiscard]] Abilities abilities() const override {
    return {.gradient = callback_.has_gradient, .by_user = true, .calls_back = callback_.memory};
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

 private:
  Callback callback_;
};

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
  ModelInfo info{callback.name, callback.observations, {}, {}};
  std::set<std::string_view> seen;
  for (const std::string& name : callback.names) {
    if (name.empty() || !seen.insert(name).second) {
      throw InputError(
          fmt::format("a callback's name {} is empty or used twice", detail::in_quotes(name)));
    }
    info.parameters.push_back({name, ""});
  }
  return Model(std::make_shared<detail::CallbackTarget>(std::move(info), std::move(callback)));
}

}  // namespace cuelbo
