#include "sweep/full_fits.hpp"

#include "infer/evidence_kind.hpp"
#include "infer/fit.hpp"

namespace cuelbo::detail {
namespace {

void add_fit(std::string& records, std::uint64_t tag, Effort effort, const Model& model,
             const Fit& fit) {
  const Evidence& e = fit.log_evidence;
  const Score score{.value = e.value,
                    .error = e.standard_error,
                    .elbo = fit.elbo.value,
                    .elbo_error = fit.elbo.standard_error,
                    .pareto_k = e.pareto_k.value_or(kernels::kNotANumber),
                    .ess = e.ess,
                    .samples = static_cast<double>(e.samples),
                    .observed = observed_by(fit.model.observations),
                    .state = e.reliable ? Score::State::ok : Score::State::unreliable,
                    .kind = kind_of_evidence(fit),
                    .effort = effort,
                    .fit_method = static_cast<std::uint16_t>(e.method)};
  // A value that the fit left out is NaN here, and is left out again in the report.
  std::vector<MeanAndSd> posterior;
  auto next = fit.posterior.begin();
  for (const std::string& name : model.reported()) {
    const bool found = next != fit.posterior.end() && next->name == name;
    posterior.push_back(found ? MeanAndSd{next->mean, next->sd}
                              : MeanAndSd{kernels::kNotANumber, 0});
    if (found) ++next;
  }
  add_record(records, tag, bytes_of_one(score), bytes_of<MeanAndSd>(posterior));
}

/// Others may take long, and cannot be interrupted there. A user's code may not be safe in threads.
bool suits_one_core(const Model& model) {
  constexpr double kMostOperations = 1e10;
  const double operations = model.target()->fit_workload({}).operations;
  return !model.target()->abilities().calls_back && operations > 0 && operations < kMostOperations;
}

/// A concave density's first look needs few draws, and gets more only if they leave it in doubt.
Fit fit_with(Effort effort, Session& session, const Model& model, const FitOptions& options) {
  constexpr Index kFewDraws = 1024;
  const Density* density = model.target()->density();
  if (effort == Effort::rough_fit && density != nullptr &&
      density->abilities().concave_unless_strained) {
    FitOptions quick = options;
    quick.max_samples = kFewDraws;
    Fit fit = fit_on(session, model, quick);
    const Evidence& e = fit.log_evidence;
    if (e.reliable && e.standard_error < 1.5 * options.target_error && 2 * e.ess > kFewDraws)
      return fit;
  }
  return fit_on(session, model, options);
}

}  // namespace

std::string fit_in_full(Session& session, const Space& space, const std::vector<TaggedKey>& models,
                        Effort effort, const SweepOptions& options) {
  const double target = effort == Effort::full_fit ? options.target_error
                                                   : std::max(options.target_error, kScreenError);
  std::vector<std::string> records(models.size());
  const auto fit_one = [&](std::size_t i, Session& on, bool on_one_core) {
    const std::optional<std::string> failure = failure_of([&] {
      const Model model = space.model(models[i].key);
      if (on_one_core && !suits_one_core(model)) return;
      const FitOptions own{
          .seed = options.seed ^ models[i].key.hash(), .k = 1, .target_error = target};
      add_fit(records[i], models[i].tag, effort, model, fit_with(effort, on, model, own));
    });
    if (failure) add_failure(records[i], models[i].tag, effort, *failure);
  };
  Backend& backend = session.backend();
  if (backend.device() == Device::cpu && backend.concurrency() > 1 && models.size() > 1) {
    backend.side_by_side(size_of(models), [&](Index i) {
      Session core(make_cpu_backend({.precision = backend.precision(), .threads = 1}));
      fit_one(to_size(i), core, true);
    });
  }
  std::string all;
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (records[i].empty()) fit_one(i, session, false);
    all += records[i];
  }
  return all;
}

}  // namespace cuelbo::detail
