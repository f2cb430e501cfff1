#include "sweep/full_fits.hpp"

#include <atomic>

#include "infer/evidence_kind.hpp"
#include "infer/fit.hpp"
#include "infer/quick_look.hpp"
#include "parallel/lockstep.hpp"
#include "sweep/efforts.hpp"

namespace cuelbo::detail {
namespace {

Score score_from(const Model& model, Effort effort, const Evidence& e, double elbo,
                 double elbo_error) {
  return {.value = e.value,
          .error = e.standard_error,
          .elbo = elbo,
          .elbo_error = elbo_error,
          .pareto_k = e.pareto_k.value_or(kernels::kNotANumber),
          .ess = e.ess,
          .samples = static_cast<double>(e.samples),
          .observed = observed_by(model.info().observations),
          .state = e.reliable ? Score::State::ok : Score::State::unreliable,
          .effort = effort,
          .fit_method = static_cast<std::uint8_t>(e.method)};
}

/// A value that the posterior left out is NaN here, and is left out again in the report.
void add_score(std::string& records, std::uint64_t tag, const Score& score, const Model& model,
               const std::vector<Marginal>& marginals) {
  std::vector<MeanAndSd> posterior;
  auto next = marginals.begin();
  for (const std::string& name : model.reported()) {
    const bool found = next != marginals.end() && next->name == name;
    posterior.push_back(found ? MeanAndSd{next->mean, next->sd}
                              : MeanAndSd{kernels::kNotANumber, 0});
    if (found) ++next;
  }
  add_record(records, tag, bytes_of_one(score), bytes_of<MeanAndSd>(posterior));
}

void add_quick_look(std::string& records, std::uint64_t tag, Effort effort, const Job& job) {
  const auto look = suits_quick_look(job.model) ? look_quickly(job) : std::nullopt;
  if (!look) return add_record(records, tag, bytes_of_one(Score{.effort = effort}));
  Score score = score_from(job.model, effort, look->evidence, look->elbo, look->elbo_error);
  score.is_quick_look = 1;
  add_score(records, tag, score, job.model, look->posterior);
}

/// A concave density's first fit needs few draws, and gets more only if they leave it in doubt.
Fit fit_with(Effort effort, const Job& job) {
  constexpr Index kFewDraws = 1024;
  const Density* density = job.model.target()->density();
  if (effort == Effort::rough_fit && density != nullptr &&
      density->abilities().concave_unless_strained) {
    FitOptions quick = job.options;
    quick.max_samples = kFewDraws;
    Fit fit = fit_on(job.session, job.model, quick);
    const Evidence& e = fit.log_evidence;
    if (e.reliable && e.standard_error < 1.5 * quick.target_error && 2 * e.ess > kFewDraws)
      return fit;
  }
  return fit_on(job.session, job.model, job.options);
}

void add_fit(std::string& records, std::uint64_t tag, Effort effort, const Job& job) {
  const Fit fit = fit_with(effort, job);
  Score score =
      score_from(job.model, effort, fit.log_evidence, fit.elbo.value, fit.elbo.standard_error);
  score.kind = kind_of_evidence(fit);
  add_score(records, tag, score, job.model, fit.posterior);
}

/// Where a model is fitted. Each is tried in this order.
enum class Lane : std::uint8_t { core, lockstep, alone };

/// Whether a model's bits are to come from the lockstep. That depends on nothing but the sweep.
bool goes_in_lockstep(const Model& model, const Backend& backend, bool is_small) {
  const Abilities able = model.target()->abilities();
  if (backend.device() == Device::cpu) return able.shares_calls && able.calls_back == Memory::host;
  return able.shares_calls || (able.by_user && !able.calls_back && is_small);
}

/// A large fit may take long, and cannot be interrupted on one core. A user's code may not be safe
/// in threads.
Lane lane_for(const Model& model, const Backend& backend, const Space& space) {
  constexpr double kMostOperations = 1e10;
  const double operations = model.target()->fit_workload({}).operations;
  const bool is_small =
      !model.target()->abilities().calls_back && operations > 0 && operations < kMostOperations;
  if (looks_quickly(space) && goes_in_lockstep(model, backend, is_small)) return Lane::lockstep;
  return is_small && backend.device() == Device::cpu ? Lane::core : Lane::alone;
}

void one_to_a_core(Backend& backend, Index count, const std::function<void(Index, Session&)>& job) {
  std::atomic<Index> next = 0;
  backend.side_by_side(std::min(count, backend.concurrency()), [&](Index /*core*/) {
    Session own(make_cpu_backend({.precision = backend.precision(), .threads = 1}));
    for (Index i = next++; i < count; i = next++) job(i, own);
  });
}

}  // namespace

std::string fit_one_by_one(Session& session, const Space& space,
                           const std::vector<TaggedKey>& models, Effort effort,
                           const FitOptions& options) {
  Backend& backend = session.backend();
  const bool on_cpu = backend.device() == Device::cpu;
  std::vector<std::string> records(models.size());
  // A model shows its lane only once it is built, so each starts in the likeliest.
  std::vector<Lane> lanes(models.size(), on_cpu          ? Lane::core
                                         : space.by_user ? Lane::lockstep
                                                         : Lane::alone);
  for (const Lane lane : {Lane::core, Lane::lockstep, Lane::alone}) {
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < models.size(); ++i) {
      if (lanes[i] == lane) chosen.push_back(i);
    }
    const auto fit_one = [&](Index place, Session& on) {
      const std::size_t i = chosen[to_size(place)];
      const auto& [tag, key] = models[i];
      const std::optional<std::string> failure = failure_of([&] {
        const Model model = space.model(key);
        lanes[i] = std::max(lane, lane_for(model, backend, space));
        if (lanes[i] != lane) return;
        FitOptions own = options;
        // A second look needs fresh draws, since a model may be chosen for the luck of its first.
        own.seed ^= effort == Effort::refined ? ~key.hash() : key.hash();
        (effort >= Effort::rough_fit ? add_fit : add_quick_look)(records[i], tag, effort,
                                                                 {on, model, own});
      });
      if (failure) add_failure(records[i], tag, effort, *failure);
    };
    if (lane == Lane::lockstep) {
      in_lockstep(session, size_of(chosen), fit_one);
    } else if (lane == Lane::core && chosen.size() > 1 && backend.concurrency() > 1) {
      one_to_a_core(backend, size_of(chosen), fit_one);
    } else {
      for (Index place = 0; place < size_of(chosen); ++place) fit_one(place, session);
    }
  }
  std::string all;
  for (const std::string& own : records) all += own;
  return all;
}

}  // namespace cuelbo::detail
