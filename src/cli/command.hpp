// What the commands share: their common options, and how results and warnings are printed.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <chrono>
#include <cuelbo/cuelbo.hpp>
#include <map>
#include <string>
#include <type_traits>
#include <utility>

#include "base/require.hpp"
#include "launch.hpp"
#include "progress.hpp"
#include "schema/result_json.hpp"

namespace cuelbo::cli {

using json::Json;

/// Reads an option's value. CLI11's own conversions take 010 as octal and wrap -1 around.
template <class T>
void read_value(const std::string& text, T& value) {
  if constexpr (!std::is_arithmetic_v<T>) {
    parse(text, value);
  } else {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc::result_out_of_range) throw InputError(text + " is out of range");
    if (error != std::errc() || stop != end) {
      throw InputError("'" + text + "' is not " +
                       (std::is_floating_point_v<T> ? "a number"
                        : std::is_signed_v<T>       ? "a whole number"
                                                    : "a whole number of 0 or more"));
    }
  }
}

inline void read_value(const std::string& text, std::string& value) { value = text; }

template <class T>
void read_value(const std::string& text, std::optional<T>& value) {
  read_value(text, value.emplace());
}

/// A list separated by commas, but for those within backticks.
template <class T>
void read_value(const std::string& text, std::vector<T>& values) {
  values.clear();
  std::string item;
  bool quoted = false;
  for (const char c : text + ',') {
    quoted = quoted != (c == '`');
    if (c == ',' && !quoted) {
      read_value(std::exchange(item, {}), values.emplace_back());
    } else {
      item += c;
    }
  }
  if (quoted) throw InputError("a backtick is not closed");
}

class Command {
 public:
  Command(CLI::App& app, const std::string& name, const std::string& summary);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  [[nodiscard]] bool chosen() const { return arguments_.parsed(); }
  /// Runs the command and prints its result. `words` are the program's arguments.
  void execute(std::vector<std::string> words);

 protected:
  struct Output {
    Json json;
    std::string text;
    Json plots{};  ///< See Report.
  };
  virtual Output run(Context& context) = 0;

  /// Adds an option whose value is a number or the name of a choice.
  template <class T>
  CLI::Option* option(const std::string& flag, T& value, const std::string& kind,
                      const std::string& help) {
    const auto read = [flag, &value](const std::string& text) {
      detail::for_option(flag, [&] { read_value(text, value); });
    };
    return arguments_.add_option_function<std::string>(flag, read, help)->type_name(kind);
  }

  /// Adds --bound, --k and the bounds' settings, which `bound` then reads.
  void take_bound();
  [[nodiscard]] Bound bound(Bound::Kind otherwise) const;
  [[nodiscard]] std::optional<std::int64_t> k() const { return k_; }

  /// Adds the DATA argument, which `load_table` then reads, --encoding and --report.
  void take_data();
  [[nodiscard]] Table load_table() const { return read_table(data_, read_options_); }
  [[nodiscard]] const std::string& data_path() const { return data_; }

  /// Adds the DATA and MODEL arguments, which `load_models` then reads.
  void take_models(bool several);
  [[nodiscard]] std::vector<Model> load_models() const;

  /// Runs long work under a progress bar. If it is interrupted, the message ends with `advice`.
  template <class Work>
  auto with_progress(const Work& work, std::string_view advice = {}) {
    const std::unique_ptr<std::optional<ProgressBar>, decltype([](auto* bar) { bar->reset(); })>
        closed(&bar_);
    const CLI::Option* checkpoint = arguments_.get_option_no_throw("--checkpoint");
    bar_.emplace(leads(), launch().sharing().cluster.size == 1,
                 checkpoint != nullptr && checkpoint->count() > 0);
    try {
      return work();
    } catch (const Cancelled& error) {
      throw Cancelled(error.what() + std::string(advice));
    }
  }

  void take_drop_missing();
  /// Adds --gpus and --no-mpi. The command then shares its work among all of `launch`.
  void take_sharing();
  [[nodiscard]] const Launch& launch() const { return launch_.value(); }
  /// Only the first of several processes prints.
  [[nodiscard]] bool leads() const { return launch().sharing().cluster.rank == 0; }
  [[nodiscard]] bool wants_json() const { return json_; }
  [[nodiscard]] bool wants_report() const { return !report_.empty(); }
  void warn(const std::string& message) const;
  void note(const std::string& message) const;

  /// A saved fit's approximation, which must be over the model's own unknowns.
  [[nodiscard]] Approximation load_approximation(const std::string& path, const Model& model) const;

  CLI::App& arguments_;
  std::uint64_t seed_ = 0;
  ContextOptions context_options_;
  ReadOptions read_options_;
  ModelOptions model_options_;

 private:
  /// Refuses a file that cannot be written, or that is named twice, before any long work is done.
  void check_destinations() const;

  mutable std::vector<std::string> warnings_;
  std::string report_;
  std::optional<ProgressBar> bar_;
  std::optional<Launch> launch_;
  bool shares_ = false;
  bool no_mpi_ = false;
  std::vector<int> gpus_;
  bool json_ = false;
  std::string data_;
  std::vector<std::string> calls_;
  std::optional<Bound::Kind> kind_;
  std::optional<std::int64_t> k_;
  std::map<std::string, std::optional<double>> bound_settings_;
};

std::unique_ptr<Command> fit_command(CLI::App& app);
std::unique_ptr<Command> compare_command(CLI::App& app);
std::unique_ptr<Command> estimate_command(CLI::App& app);
std::unique_ptr<Command> variance_command(CLI::App& app);
std::unique_ptr<Command> weights_command(CLI::App& app);
std::unique_ptr<Command> sweep_command(CLI::App& app);
std::unique_ptr<Command> score_command(CLI::App& app);

}  // namespace cuelbo::cli
