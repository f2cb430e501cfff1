#include "fuzz/targets.hpp"

#include <boost/crc.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/stored_jobs.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

Context& fuzz_context() {
  static Context context({.device = Device::cpu, .threads = 1});
  return context;
}

std::filesystem::path as_file(std::string_view bytes) {
  static const TempDir folder;
  return folder.write("input", bytes);
}

void demand(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

void try_formula(std::string_view call) {
  static const Table table = Table()
                                 .add_numbers("y", {0, 1, 1, 0, 1, 0})
                                 .add_numbers("n", {3, 1, 4, 1, 5, 9})
                                 .add_numbers("x", {-1.5, 0.2, 0.3, 2, 1e3, 7})
                                 .add_numbers("a b", {1, NAN, 2, 3, 5, 8})
                                 .add_text("g", {"u", "v", "w", "u", "v", "é"});
  const Model model = make_model(table, call, {.drop_missing = true});
  demand(make_model(table, model.info().call, {.drop_missing = true}).dim() == model.dim(),
         "a model's call does not give the same model");
}

void try_table(std::string_view bytes) {
  const Table table = read_table(as_file(bytes));
  for (const std::string& name : table.column_names()) {
    demand((table.is_text(name) ? table.text(name).size() : table.numbers(name).size()) ==
               table.rows(),
           "a column has another length than its table");
  }
}

void try_fit(std::string_view bytes) {
  const std::filesystem::path path = as_file(bytes);
  const Fit loaded = load_fit(path);
  save_fit(loaded, path);
  try {
    demand(to_json(load_fit(path)) == to_json(loaded), "a fit changed when it was saved again");
  } catch (const Error& error) {
    demand(false, error.what());
  }
  if (loaded.q.dim() > 0) static_cast<void>(loaded.q.log_density(loaded.q.draw(2)));
  if (!loaded.network) return;
  const Table rows = Table().add_numbers("time", {3, 50}).add_numbers("log_wbc", {8, 11});
  const Scores scores = score(fuzz_context(), loaded, rows, {.k = 4});
  for (const double value : scores.table.numbers("score"))
    demand(!std::isnan(value), "a score is NaN");
}

/// Mends the header's length and checksum, which would otherwise stop nearly every input.
std::string with_right_checksum(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  if (end > 512) return std::string(bytes);
  auto header = nlohmann::json::parse(bytes.substr(0, end), nullptr, false);
  if (!header.is_object()) return std::string(bytes);
  const std::string records(bytes.substr(end + 1));
  boost::crc_32_type crc;
  crc.process_bytes(records.data(), records.size());
  header.update({{"bytes", records.size()}, {"crc32", crc.checksum()}});
  return header.dump() + "\n" + records;
}

void try_checkpoint(std::string_view bytes) {
  const Sweep sweep = resume_stored_sweep(fuzz_context(), as_file(with_right_checksum(bytes)));
  for (const SweptModel& model : sweep.models)
    demand(model.probability >= 0 && model.probability <= 1, "a probability is out of range");
}

void try_training(std::string_view bytes) {
  const Fit fit = resume_stored_training(fuzz_context(), as_file(bytes), 3);
  demand(!std::isnan(fit.elbo.value), "the ELBO is NaN");
}

template <void (*attempt)(std::string_view)>
bool accepts(std::string_view input) {
  try {
    attempt(input);
    return true;
  } catch (const Error& error) {
    demand(*error.what() != '\0', "a refusal has no message");
    return false;
  }
}

}  // namespace

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> targets{{"formula", accepts<try_formula>},
                                               {"table", accepts<try_table>},
                                               {"fit", accepts<try_fit>},
                                               {"checkpoint", accepts<try_checkpoint>},
                                               {"training", accepts<try_training>}};
  return targets;
}

}  // namespace cuelbo::test
