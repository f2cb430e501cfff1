#include "cuelbo/estimator.hpp"

#include <fmt/format.h>

#include <cstddef>

#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"
#include "estimate/pass.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {

using namespace detail;

static_assert(sizeof(DeviceEstimate) == sizeof(kernels::Figure) &&
              offsetof(DeviceEstimate, standard_error) ==
                  offsetof(kernels::Figure, standard_error) &&
              offsetof(DeviceEstimate, reliable) == offsetof(kernels::Figure, reliable));

class Estimator::State {
 public:
  State(Context& context, Model model, const Approximation& like, const EstimateOptions& options)
      : session_(context.session().sibling()),
        own_(session_->backend()),
        model_(std::move(model)),
        like_(like),
        round_(own_.zeros<std::uint64_t>(1)),
        request_{options} {
    request_.baseline = pilot_baseline(*session_, model_, like.distribution(), request_);
    request_.round = round_;
    // A first run sizes the working memory, and compiles a traced model.
    Workspace spare(session_->backend());
    run(like, spare.array<kernels::Figure>(1), spare.array<double>(size_of(like.parameters())));
    session_->backend().zero(round_, sizeof *round_);
    static_cast<void>(own_.fetch(round_, 1));  // any failure shows here
  }

  void enqueue(const Approximation& q, DeviceEstimate* result, double* gradient) {
    if (q.family() != like_.family() || q.dim() != like_.dim() || q.size() != like_.size() ||
        q.distribution().outcomes() != like_.distribution().outcomes()) {
      throw InputError(fmt::format("this Estimator is for a {} q of {} dimensions and size {}",
                                   name(like_.family()), like_.dim(), like_.size()));
    }
    require_memory(result, "the result");
    if (request_.options.gradient != Gradient::none) require_memory(gradient, "the gradient");
    session_->backend().without_waiting(
        [&] { run(q, reinterpret_cast<kernels::Figure*>(result), gradient); });
  }

 private:
  void run(const Approximation& q, kernels::Figure* figure, double* gradient) {
    Pass(*session_, model_, q.distribution(), request_).finish(figure, gradient, round_);
  }

  void require_memory(const void* memory, std::string_view what) const {
    if (memory == nullptr) throw InputError(fmt::format("the address of {} is null", what));
    session_->backend().require_reachable(memory, what);
  }

  std::unique_ptr<Session> session_;
  Workspace own_;
  Model model_;
  Approximation like_;
  std::uint64_t* round_;
  Request request_;
};

Estimator::Estimator(Context& context, const Model& model, const Approximation& like,
                     const EstimateOptions& options) {
  require_same_dim(model, like);
  const EstimateOptions chosen = with_defaults(options, like.distribution());
  check_draws(chosen);
  const auto refuse_if = [](bool condition, std::string_view what) {
    if (!condition) return;
    throw InputError(
        fmt::format("an Estimator never waits for the host, which {} needs; use estimate", what));
  };
  const Bound::Kind kind = options.bound.kind;
  refuse_if(kind == Bound::Kind::cubo || kind == Bound::Kind::piwae, name(kind));
  refuse_if(options.gradient == Gradient::linearised || options.gradient == Gradient::local ||
                options.gradient == Gradient::exact,
            name(chosen.gradient.value()));
  refuse_if(options.split, "split");
  refuse_if(options.curve, "curve");
  refuse_if(options.batch_rows != 0, "batch_rows");
  refuse_if(
      context.device() == Device::cuda && model.target()->abilities().calls_back == Memory::host,
      "a callback on host memory, or a model of regimes,");
  state_ = std::make_unique<State>(context, model, like, chosen);
}

Estimator::Estimator(Estimator&& other) noexcept = default;
Estimator& Estimator::operator=(Estimator&& other) noexcept = default;
Estimator::~Estimator() = default;

void Estimator::enqueue(const Approximation& q, DeviceEstimate* result, double* gradient) {
  if (!state_) throw InputError("this Estimator has been moved from");
  state_->enqueue(q, result, gradient);
}

}  // namespace cuelbo
