#include "cli/invocation.hpp"

#include <fmt/format.h>

#include <iostream>

#include "base/require.hpp"
#include "schema/commands.hpp"
#include "schema/report.hpp"
#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::cli {

using schema::FrontEnd;

Invocation::Invocation(CommandLine given)
    : line(std::move(given)),
      settings(
          schema::read_settings(schema::scope_of(line.command), FrontEnd::program, line.options)),
      launch_(start_launch()) {
  if (!launch_.limitation().empty()) warn({launch_.limitation()});
  if (!settings.front_end.report.empty()) schema::require_reports();
  if (leads()) check_destinations();
}

Launch Invocation::start_launch() {
  settings.context.progress = [this](const Progress& now) { return !bar_ || bar_->update(now); };
  const bool shares =
      overlap(schema::scope_of(line.command), schema::Scope::estimate | schema::Scope::sweep);
  return {settings.context, shares, settings.front_end.gpus, !settings.front_end.no_mpi};
}

void Invocation::check_destinations() const {
  namespace fs = std::filesystem;
  using Kind = schema::ValueKind;
  auto files = schema::offered_options(schema::scope_of(line.command), FrontEnd::program);
  std::erase_if(files, [&](const schema::Option& option) {
    const Kind kind = option.member.type->kind;
    return !line.options.contains(option.name) || (kind != Kind::path && kind != Kind::table);
  });
  std::ranges::stable_sort(files, {}, &schema::Option::is_output);
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    return weakly_canonical(absolute(path, ignored), ignored);
  };
  std::vector<std::pair<fs::path, std::string>> taken{{line.data, "it is the data file"}};
  for (const schema::Option& option : files) {
    const std::string flag = schema::spell(option.name, FrontEnd::program);
    const fs::path path = std::get<std::string>(line.options.find(option.name)->second);
    const auto refuse_if = [&](bool wrong, std::string_view reason) {
      if (wrong && option.is_output)
        throw InputError(fmt::format("{}: cannot write {}: {}", flag, path.string(), reason));
    };
    refuse_if(path == "-", flag + " needs a file, not standard output");
    for (const auto& [other, reason] : taken)
      refuse_if(equivalent(path, other, ignored) || resolved(path) == resolved(other), reason);
    refuse_if(path.has_parent_path() && !is_directory(path.parent_path(), ignored),
              "its folder does not exist");
    refuse_if(is_directory(path, ignored), "it is a folder");
    taken.emplace_back(path, flag + " names it too");
  }
}

void Invocation::finish(Output output) {
  launch_.finish();
  if (!leads()) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  json::Json result{{"format", 1},
                    {"device", name(Device::cpu)},
                    {"precision", name(context().precision())},
                    {"seed", settings.front_end.seed},
                    {"seconds", elapsed.count()}};
  for (const auto& [key, value] : output.json.items()) result[key] = std::move(value);
  output.text += schema::device_line(output.placement);
  // Printed first, so that a report that cannot be written loses nothing.
  std::cout << (settings.front_end.json ? json::dump(result) + '\n' : output.text);
  if (!std::cout.flush()) throw Error("cannot write to standard output");
  if (settings.front_end.report.empty()) return;
  schema::write_report({.name = line.command,
                        .arguments = line.words,
                        .seed = settings.front_end.seed,
                        .result = std::move(result),
                        .plots = std::move(output.plots),
                        .text = std::move(output.text),
                        .warnings = warnings_},
                       settings.front_end.report);
}

std::vector<Model> Invocation::load_models() {
  const Table table = load_table();
  if (!settings.front_end.report.empty()) reported_table_ = table;
  std::vector<Model> models = make_models(table, line.operands, settings.model);
  warn(schema::warnings_of(models));
  return models;
}

Fit Invocation::load_saved_fit() const {
  if (settings.front_end.q.empty()) throw InputError("--q is required");
  return detail::for_option("--q", [&] { return load_fit(settings.front_end.q); });
}

Approximation Invocation::load_approximation(const Model& model) {
  const Fit saved = load_saved_fit();
  const std::string path = settings.front_end.q;
  schema::require_same_unknowns(saved, model, path);
  warn(schema::changes_since(saved, model, path));
  return saved.q;
}

void Invocation::note(const std::string& message) const {
  if (leads()) std::cerr << schema::printable(message) << '\n';
}

void Invocation::warn(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    warnings_.push_back(message);
    note("warning: " + message);
  }
}

}  // namespace cuelbo::cli
