#include "cuelbo/sweep.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>
#include <sstream>

#include "base/require.hpp"
#include "base/text.hpp"
#include "data/text_file.hpp"
#include "estimate/points.hpp"
#include "infer/evidence_kind.hpp"
#include "infer/prior_conflict.hpp"
#include "parallel/collective.hpp"
#include "sweep/ranking.hpp"
#include "sweep/workload.hpp"

namespace cuelbo {
namespace {

using namespace detail;

constexpr std::size_t kMostNamed = 100;

void count_troubles(const ScoredModels& scored, const Ranking& ranking, Sweep& sweep) {
  double doubtful = 0;
  for (Index rank = 0; rank < ranking.count(); ++rank) {
    const Index model = ranking.model_at(rank);
    const ModelStatus status = scored.score(model).status();
    if (status == ModelStatus::ok) continue;
    doubtful += ranking.probability(model);
    std::int64_t& count = status == ModelStatus::failed ? sweep.failed : sweep.unreliable;
    if (to_size(count++) < kMostNamed) sweep.troubled.push_back(ranking.row(rank, false));
  }
  sweep.reliable = sweep.failed == 0 && (sweep.ranked ? doubtful < 0.01 : sweep.unreliable == 0);
  if (sweep.failed > 0) {
    sweep.warnings.push_back(
        fmt::format("{} of {} models failed{}.", sweep.failed, sweep.evaluated,
                    sweep.ranked ? ", and the probabilities leave them out" : ""));
  }
  if (sweep.unreliable > 0) {
    sweep.warnings.push_back(fmt::format(
        "The evidence of {} of {} models is unreliable{}.", sweep.unreliable, sweep.evaluated,
        doubtful > 0 ? fmt::format("; they hold {:.2g} of the probability", doubtful) : ""));
  }
}

void explain_missing_probabilities(const ScoredModels& scored, const Ranking& ranking,
                                   Sweep& sweep) {
  const std::size_t before = sweep.warnings.size();
  for (const EvidenceKind kind :
       {EvidenceKind::lower_bound, EvidenceKind::optimised, EvidenceKind::unnormalised}) {
    const auto count = std::ranges::count(scored.scores, kind, &Score::kind);
    if (count == 0) continue;
    sweep.warnings.push_back(fmt::format("{} of {} models {} no probability: {}.", count,
                                         sweep.evaluated, count == 1 ? "has" : "have",
                                         why_no_probability(kind)));
  }
  if (sweep.warnings.size() == before) return;
  sweep.reliable = false;
  sweep.warnings.push_back(describe_remaining(ranking.with_evidence()));
}

void describe_search(const Ranking& ranking, const std::vector<bool>& explored, double possible,
                     Sweep& sweep) {
  if (std::ranges::find(explored, false) == explored.end()) return;
  SearchCoverage& coverage = sweep.search.emplace(SearchCoverage{possible});
  for (Index model = 0; model < ranking.count(); ++model) {
    if (explored[to_size(model)]) coverage.explored += ranking.probability(model);
    if (4 * model >= 3 * ranking.count()) coverage.found_late += ranking.probability(model);
  }
  if (coverage.found_late < 0.05 && coverage.explored > 0.5 &&
      explored[to_size(ranking.model_at(0))])
    return;
  sweep.reliable = false;
  sweep.warnings.emplace_back(
      "The search stopped with probable models still to be found. Search more of them.");
}

/// In the best model that has each prior, since a prior that conflicts with the data pushes its own
/// models down. If none is best, in each of the first few.
void name_prior_conflicts(WorkerPool& pool, const ScoredModels& scored, const Ranking& ranking,
                          Sweep& sweep) {
  constexpr Index kMostChecked = 32;
  TermBits seen_terms;
  std::set<std::size_t> seen_bases;
  std::set<std::string> seen_priors;
  for (Index rank = 0, checked = 0; rank < ranking.count() && checked < kMostChecked; ++rank) {
    const Index number = ranking.model_at(rank);
    const Key& key = scored.key(number);
    if (scored.score(number).status() == ModelStatus::failed) continue;
    if (!seen_bases.insert(key.base).second && seen_terms.contains(key.terms)) continue;
    seen_terms.add(key.terms);
    ++checked;
    if (!scored.space.problem(key.base)->states_priors) continue;
    const Model model = scored.space.model(key);
    const std::size_t before = seen_priors.size();
    for (const StatedPrior& own : model.target()->stated_priors())
      seen_priors.insert(own.name + own.prior.text);
    if (sweep.ranked && seen_priors.size() == before) continue;
    const SweptModel row = ranking.row(rank, true);
    pool.collective([&] {
      Session& session = pool.session(0);
      for (const std::string& conflict : describe_prior_conflicts(
               session, model,
               row.posterior.empty() ? rough_posterior(session, model) : row.posterior))
        sweep.warnings.push_back(
            fmt::format("{}: {}", row.group.empty() ? row.call : row.group, conflict));
      return "";
    });
  }
}

Sweep conduct(WorkerPool& pool, const Space& space, const SweepOptions& options) {
  ScoredModels scored(pool, space, options);
  std::vector<bool> explored;
  if (space.search > 0) {
    explored = search(scored);
  } else {
    scored.screen(space.first_keys());
  }
  const Index count = size_of(scored.keys);
  const Index reported = std::min(options.top.value_or(scored.is_ranked() ? 10 : count), count);
  const Ranking ranking(scored, refine(scored, reported, options.target_error));

  Sweep sweep{.ranked = ranking.ranked(),
              .evaluated = count,
              .resumed = scored.resumed,
              .warnings = space.warnings};
  sweep.bayes_factors =
      std::ranges::any_of(scored.scores, [](const Score& s) { return s.observed % 2 == 1; });
  for (Index rank = 0; rank < reported; ++rank) sweep.models.push_back(ranking.row(rank, true));
  count_troubles(scored, ranking, sweep);
  if (sweep.ranked) explain_missing_probabilities(scored, ranking, sweep);
  name_prior_conflicts(pool, scored, ranking, sweep);
  describe_search(ranking, explored, space.possible, sweep);
  if (ranking.has_probabilities()) {
    sweep.inclusion = ranking.inclusion();
    sweep.coefficients = ranking.coefficients();
    if (sweep.coefficients.empty() && !space.terms.empty()) {
      sweep.warnings.emplace_back(
          "Coefficients are not averaged, because the probable models have them on different "
          "scales.");
    }
  }
  if (!sweep.ranked && !space.repeats) {
    sweep.warnings.emplace_back(
        "The models are of different observations, or only some have prior=g, so they are not "
        "ranked.");
  }
  pool.collective([&] {
    pool.save_checkpoint();
    if (pool.leads() && !options.csv.empty()) write_csv(options.csv, ranking);
    return "";
  });
  return sweep;
}

/// A user's code and data cannot be hashed, so its density at a point stands for them.
void add_density(Hash& hash, Session& session, const Model& model) {
  std::vector<double> point(model.dim());
  for (std::size_t i = 0; i < point.size(); ++i) point[i] = 0.1 + 0.01 * static_cast<double>(i % 7);
  try {
    hash.add_all(evaluate_points(session, model, point, std::vector<double>(point.size()), false)
                     .log_densities);
  } catch (const Cancelled&) {
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (const std::exception& error) {
    hash.add_text(error.what());
  }
}

/// Of the job's inputs, as release 1.0.0 knew them. `models` are those of a list, which may be
/// users' own.
std::uint64_t identify(Session& session, Hash identity, std::span<const Model> models,
                       const SweepOptions& options) {
  for (const Model& model : models) {
    if (!options.checkpoint.empty() && model.target()->regression() == nullptr)
      add_density(identity, session, model);
  }
  return identity.add(options.seed)
      .add_number(options.target_error)
      .add(options.model.drop_missing ? 1 : 0)
      .value();
}

/// Adds the priors to an identity. A checkpoint of release 1.0.0 keeps its identity without them,
/// and is refused unless the models have that release's priors.
std::uint64_t with_priors(std::uint64_t identity, std::uint64_t bare, const Space& space,
                          const SweepOptions& options) {
  const Cluster& cluster = options.sharing.cluster;
  const std::vector<std::string> kept = collective(cluster, [&] {
    if (cluster.rank != 0) return "";
    const bool same = Checkpoint::is_of(options.checkpoint, identity);
    if (!same && !Checkpoint::is_of(options.checkpoint, bare)) return "";
    const std::string advice = space.compare_priors().advice();
    if (advice.empty()) return same ? "same" : "bare";
    throw InputError(fmt::format(
        "cannot resume from {}: it was made under the priors of cuelbo 1.0.0. It is left as it is. "
        "To resume it, {}; or name another file to start again",
        options.checkpoint.string(), advice));
  });
  if (kept.at(0).empty()) return Hash().add(identity).add(space.prior_identity.value()).value();
  return kept[0] == "same" ? identity : bare;
}

Workload workload_of(Precision precision, const Space& space, std::span<const Model> models,
                     const SweepOptions& options) {
  Workload work = sweep_workload(space);
  for (const Model& model : models) {
    if (!work.need) work.need = model.target()->draw_workload().need;
  }
  if (work.need || options.checkpoint.empty()) return work;
  Session host(make_cpu_backend({.precision = precision, .threads = 1}));
  work.need = checkpoint_need(Checkpoint::begun_on(
      options.checkpoint,
      {identify(host, space.identity, models, options), Device::cpu, precision}));
  return work;
}

Sweep run(Context& context, const Space& space, const SweepOptions& options,
          std::span<const Model> models = {}) {
  require_between<Index>("top", options.top.value_or(1), 1, Index{1} << 62);
  require_between("target_error", options.target_error, 1e-6, 1e6);
  require_between("checkpoint_seconds", options.checkpoint_seconds, 0.0, 1e9);
  const auto resolved = [](const std::filesystem::path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (!options.csv.empty() && !options.checkpoint.empty() &&
      resolved(options.csv) == resolved(options.checkpoint)) {
    throw InputError("the CSV file and the checkpoint must be different files");
  }
  const auto job = [&](Session& session) {
    const std::uint64_t identity = identify(*session.sibling(), space.identity, models, options);
    const std::uint64_t bare = identify(session, space.bare_identity, {}, options);
    WorkerPool pool(context, options.sharing, with_priors(identity, bare, space, options));
    pool.open_checkpoint(options.checkpoint, options.checkpoint_seconds);
    try {
      return conduct(pool, space, options);
    } catch (...) {
      pool.save_checkpoint();
      throw;
    }
  };
  return run_shared(
      context, options.sharing,
      [&] { return workload_of(context.precision(), space, models, options); }, job);
}

}  // namespace

Sweep sweep_subsets(Context& context, const Table& table, const Subsets& subsets,
                    const SweepOptions& options) {
  return run(context, *subset_space(table.data(), subsets, options.model), options);
}

Sweep sweep_repeats(Context& context, const Table& table, const Repeats& repeats,
                    const SweepOptions& options) {
  return run(context, *repeat_space(table.data(), repeats, options.model), options);
}

Sweep sweep_calls(Context& context, const Table& table, const std::vector<std::string>& calls,
                  const SweepOptions& options) {
  return run(context, *call_space(table.data(), calls, options.model), options);
}

Sweep sweep(Context& context, const std::vector<Model>& models, const SweepOptions& options) {
  return run(context, *model_space(models), options, models);
}

std::vector<std::string> read_calls(const std::filesystem::path& path) {
  TextStream stream(path);
  stream.extend();
  const TextFile& file = stream.file();
  std::vector<std::string> calls;
  std::istringstream lines(file.text);
  for (std::string line; std::getline(lines, line);) {
    std::string call(trim(line));
    if (call.size() > 1 && call.front() == '"' &&
        call.back() == '"') {  // as a spreadsheet saves it
      call = boost::replace_all_copy(call.substr(1, call.size() - 2), "\"\"", "\"");
    }
    bool quoted = false;
    call.erase(std::ranges::find_if(call,
                                    [&quoted](char c) {
                                      quoted = quoted != (c == '`');
                                      return c == '#' && !quoted;
                                    }),
               call.end());
    if (!trim(call).empty()) calls.emplace_back(trim(call));
  }
  if (calls.empty()) throw InputError(file.name + " lists no models");
  return calls;
}

}  // namespace cuelbo
