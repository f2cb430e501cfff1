#include "command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "device_text.hpp"
#include "fit_text.hpp"
#include "report.hpp"
#include "schema/bound_settings.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {

Command::Command(CLI::App& app, const std::string& name, const std::string& summary)
    : arguments_(*app.add_subcommand(name, summary)) {
  context_options_.progress = [this](const Progress& progress) {
    return !bar_ || bar_->update(progress);
  };
  const std::string group = "Options of every command";
  for (CLI::Option* common :
       {option("--device", context_options_.device, "NAME", "auto (default), cpu or cuda"),
        option("--precision", context_options_.precision, "NAME", "f64 (default) or f32"),
        option("--seed", seed_, "N", "Seed of the draws (default 0)"),
        option("--threads", context_options_.threads, "N", "CPU threads (default: all)"),
        arguments_.add_flag("--json", json_, "Print one JSON object")}) {
    common->group(group);
  }
}

void Command::take_data() {
  arguments_.add_option("DATA", data_, "CSV file, or - for standard input")->required();
  option("--encoding", read_options_.encoding, "NAME",
         "Of the data, such as windows-1252 or UTF-16 (default UTF-8)");
  option("--report", report_, "FILE.html", "Also write one page with plots, which works offline");
}

void Command::take_models(bool several) {
  take_data();
  CLI::Option* models =
      arguments_.add_option("MODEL", calls_, "A call such as \"logistic(y ~ a + b)\"")->required();
  if (several) {
    models->expected(2, -1);
  } else {
    models->expected(1)->allow_extra_args(false);
  }
  take_drop_missing();
}

void Command::take_sharing() {
  shares_ = true;
  option("--gpus", gpus_, "N,N...", "The GPUs that share the work (default: all)");
  arguments_.add_flag("--no-mpi", no_mpi_, "Under mpirun or srun, work alone");
}

void Command::take_drop_missing() {
  arguments_.add_flag("--drop-missing", model_options_.drop_missing,
                      "Drop rows with a missing value in a column that is used");
}

void Command::take_bound() {
  option("--bound", kind_, "NAME",
         "elbo, iw, miwae, ciwae, piwae, renyi, jackknife, tvo, cubo, beta or annealed");
  option("--k", k_, "K", "Draws in each group of an importance-weighted bound (default 64)");
  option("--alpha", bound_settings_["--alpha"], "X", "For renyi (default 0.5)");
  option("--beta", bound_settings_["--beta"], "X", "For ciwae, beta and annealed (default 0.5)");
  option("--steps", bound_settings_["--steps"], "N", "For tvo (default 8)");
  option("--order", bound_settings_["--order"], "X", "For cubo (default 2)");
}

Bound Command::bound(Bound::Kind otherwise) const {
  return detail::choose_bound(kind_.value_or(otherwise), k_, "--", [&](const char* setting) {
    return bound_settings_.at(std::string("--") + setting);
  });
}

std::vector<Model> Command::load_models() const {
  std::vector<Model> models = make_models(load_table(), calls_, model_options_);
  const Observations& observations = models.front().info().observations;
  if (observations.dropped_rows > 0) warn("Using " + describe_rows(observations) + ".");
  for (const Model& model : models) {
    for (const std::string& message : model.info().warnings) warn(message);
  }
  return models;
}

void Command::check_destinations() const {
  namespace fs = std::filesystem;
  const auto path_of = [&](const char* flag) -> std::optional<fs::path> {
    const CLI::Option* given = arguments_.get_option_no_throw(flag);
    if (given == nullptr || given->count() == 0) return std::nullopt;
    if (given->results().back().empty())
      throw InputError(fmt::format("{}: the file's name is empty", flag));
    return given->results().back();
  };
  std::error_code ignored;
  std::vector<std::pair<fs::path, std::string>> taken{{data_, "it is the data file"}};
  const auto take = [&](const char* flag) {
    if (const auto path = path_of(flag))
      taken.emplace_back(*path, std::string(flag) + " names it too");
  };
  for (const char* flag : {"--q", "--predict", "--models"}) take(flag);
  for (const char* flag : {"--save", "--csv", "--checkpoint", "--report"}) {
    const std::optional<fs::path> path = path_of(flag);
    if (!path) continue;
    const auto refuse_if = [&](bool wrong, std::string_view reason) {
      if (wrong)
        throw InputError(fmt::format("{}: cannot write {}: {}", flag, path->string(), reason));
    };
    refuse_if(*path == "-", fmt::format("{} needs a file, not standard output", flag));
    const auto resolved = [&](const fs::path& p) {
      return weakly_canonical(absolute(p, ignored), ignored);
    };
    for (const auto& [other, reason] : taken)
      refuse_if(equivalent(*path, other, ignored) || resolved(*path) == resolved(other), reason);
    refuse_if(path->has_parent_path() && !is_directory(path->parent_path(), ignored),
              "its folder does not exist");
    refuse_if(is_directory(*path, ignored), "it is a folder");
    take(flag);
  }
}

void Command::execute(std::vector<std::string> words) {
  const auto start = std::chrono::steady_clock::now();
  Launch& started = launch_.emplace(context_options_, shares_, gpus_, !no_mpi_);
  if (!started.limitation().empty()) warn(started.limitation());
  if (wants_report()) require_reports();
  if (leads()) check_destinations();
  Context& context = started.context();
  Output output = run(context);
  started.finish();
  if (!leads()) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  Json json{{"format", 1},
            {"device", name(Device::cpu)},
            {"precision", name(context.precision())},
            {"seed", seed_},
            {"seconds", elapsed.count()}};
  for (const auto& [key, value] : output.json.items()) json[key] = std::move(value);
  output.text += device_line(json);
  // Printed first, so that a report that cannot be written loses nothing.
  std::cout << (json_ ? json::dump(json) + '\n' : output.text);
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  if (!wants_report()) return;
  write_report({arguments_.get_name(), std::move(words), seed_, std::move(json),
                std::move(output.plots), std::move(output.text), warnings_},
               report_);
}

Approximation Command::load_approximation(const std::string& path, const Model& model) const {
  const Fit saved = detail::for_option("--q", [&] { return load_fit(path); });
  const std::vector<Parameter>& theirs = saved.model.parameters;
  const std::vector<Parameter>& ours = model.info().parameters;
  // A saved fit of the same call and rows may spell a level in another way, such as 7 for 007.
  const bool same_job =
      saved.model.call == model.info().call && theirs.size() == ours.size() &&
      saved.model.observations.fingerprint == model.info().observations.fingerprint;
  if (!same_job && !std::ranges::equal(theirs, ours, {}, &Parameter::name, &Parameter::name)) {
    throw InputError(fmt::format(
        "{} is a fit of {}, whose unknowns are not those of {}{}", path, saved.model.call,
        model.info().call,
        saved.model.call == model.info().call
            ? " on these data; if it took dates, units or booleans as levels, put them in factor()"
            : ""));
  }
  const auto scaled_alike = [](const Parameter& a, const Parameter& b) {
    return std::abs(a.centre - b.centre) + std::abs(a.scale - b.scale) < 1e-9 * a.scale;
  };
  if (!std::ranges::equal(theirs, ours, scaled_alike)) {
    warn(path + " was fitted to columns that were standardised differently.");
  }
  // The default priors of the same data may have changed since.
  if (saved.model.observations.fingerprint != model.info().observations.fingerprint) return saved.q;
  const auto [then, now] =
      std::ranges::mismatch(theirs, ours, {}, &Parameter::prior, &Parameter::prior);
  if (then != theirs.end()) {
    warn(fmt::format(
        "{} was fitted with {} for {}, where this model has {}. The changelog's upgrade "
        "steps bring back earlier defaults, as in priors=c(shape=exponential(1)) and "
        "adapt_priors=false.",
        path, then->prior, then->name, now->prior));
  }
  return saved.q;
}

void Command::note(const std::string& message) const {
  if (leads()) std::cerr << printable(message) << '\n';
}

void Command::warn(const std::string& message) const {
  warnings_.push_back(message);
  note("warning: " + message);
}

}  // namespace cuelbo::cli
