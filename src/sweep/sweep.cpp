#include "cuelbo/sweep.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <sstream>

#include "base/text.hpp"
#include "core/options.hpp"
#include "data/text_file.hpp"
#include "sweep/identity.hpp"
#include "sweep/report.hpp"
#include "sweep/workload.hpp"

namespace cuelbo {
namespace {

using namespace detail;

Sweep score_and_report(WorkerPool& pool, const Space& space, const SweepOptions& options) {
  ScoredModels scored(pool, space, options);
  std::vector<bool> explored;
  if (space.search > 0) {
    explored = search(scored);
  } else {
    scored.screen_all();
  }
  const Index count = scored.count;
  const Index reported = std::min(options.top.value_or(scored.is_ranked() ? 10 : count), count);
  const Ranking ranking(scored, refine(scored, reported, options.target_error));

  Sweep sweep = report(scored, ranking, reported, explored);
  pool.save_checkpoint();
  write_csv(options.csv, scored, ranking);
  return sweep;
}

Workload workload_of(Precision precision, const Space& space, const SweepOptions& options) {
  Workload work = sweep_workload(space);
  for (const Model& model : space.given_models()) {
    if (!work.need) work.need = model.target()->fit_workload({}).need;
  }
  if (!work.need) work.need = checkpoint_need(checkpoint_device(precision, space, options));
  return work;
}

Sweep run(Context& context, const Space& space, const SweepOptions& options) {
  check_options(options);
  const auto resolved = [](const std::filesystem::path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (!options.csv.empty() && !options.checkpoint.empty() &&
      resolved(options.csv) == resolved(options.checkpoint)) {
    throw InputError("the CSV file and the checkpoint must be different files");
  }
  const auto job = [&](Session& session) {
    WorkerPool pool(context, options.sharing, identify(session, space, options));
    Sweep sweep;
    try {
      pool.peers().together([&] {
        pool.open_checkpoint(options.checkpoint, options.checkpoint_seconds);
        sweep = score_and_report(pool, space, options);
      });
    } catch (...) {
      pool.save_checkpoint();
      throw;
    }
    return sweep;
  };
  return run_shared(
      context, options.sharing, [&] { return workload_of(context.precision(), space, options); },
      job);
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
  return run(context, *model_space(models), options);
}

Sweep sweep_each(Context& context, const ModelSeries& series, const SweepOptions& options) {
  return run(context, *series_space(series), options);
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
