#pragma once

#include <cuelbo/cuelbo.hpp>

#include "cli/launch.hpp"
#include "cli/progress.hpp"
#include "schema/result_json.hpp"
#include "schema/settings.hpp"

namespace cuelbo::cli {

/// What a command prints, and what a report draws besides.
struct Output {
  json::Json json;
  std::string text;
  Placement placement{};
  json::Json plots{};
};

/// A command line, once it is split into its parts.
struct CommandLine {
  std::string command;
  std::string data{};
  std::vector<std::string> operands{};  ///< The models, or the column.
  schema::GivenOptions options{};
  std::vector<std::string> words{};  ///< All of it but the program's name.
};

/// One run of a command: its settings, its devices, and what it says on standard error.
class Invocation {
 public:
  /// Refuses bad options, and files that cannot be written, before any long work is done.
  explicit Invocation(CommandLine given);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  /// Prints the output, and writes any report.
  void finish(Output output);

  [[nodiscard]] Context& context() { return launch_.context(); }
  [[nodiscard]] const Sharing& sharing() const { return launch_.sharing(); }
  [[nodiscard]] Table load_table() const { return read_table(line.data, settings.file); }
  [[nodiscard]] std::vector<Model> load_models();
  /// The table that they came from, which is kept only for a report.
  [[nodiscard]] const Table& reported_table() const { return reported_table_; }
  /// The fit that --q names.
  [[nodiscard]] Fit load_saved_fit() const;
  /// That fit's q, which must be over the model's own unknowns.
  [[nodiscard]] Approximation load_approximation(const Model& model);

  /// Runs long work under a progress bar. If it is interrupted, the message says how to resume it,
  /// or without a checkpoint, ends with `advice`.
  template <class Work>
  auto with_progress(const Work& work, const char* advice = "") {
    const std::unique_ptr<std::optional<ProgressBar>, decltype([](auto* bar) { bar->reset(); })>
        closed(&bar_);
    const bool saves = line.options.contains("checkpoint");
    bar_.emplace(leads(), sharing().cluster.size == 1, saves);
    try {
      return work();
    } catch (const Cancelled& error) {
      throw Cancelled(error.what() + std::string(saves ? "; the same command resumes it" : advice));
    }
  }

  void warn(const std::vector<std::string>& messages);
  void note(const std::string& message) const;

  const CommandLine line;
  schema::Settings settings;

 private:
  /// Only the first of several processes prints.
  [[nodiscard]] bool leads() const { return sharing().cluster.rank == 0; }
  [[nodiscard]] Launch start_launch();
  void check_destinations() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<ProgressBar> bar_;
  Launch launch_;
  std::vector<std::string> warnings_;
  Table reported_table_;
};

}  // namespace cuelbo::cli
