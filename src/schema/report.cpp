#include "schema/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/atomic_file.hpp"
#include "schema/report_files.hpp"

namespace cuelbo::schema {
namespace {

/// So that pasting the command into a shell runs nothing else.
std::string quote_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./,:=").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

/// These can be far larger than anything that is drawn.
void drop_bulk(json::Json& result) {
  for (const char* key :
       {"tables", "q", "gradient", "scores", "scores_se", "troubled", "predictions"})
    result.erase(key);
  if (!result.contains("models")) return;
  for (json::Json& model : result["models"]) drop_bulk(model);
}

/// With no '<', nothing in the data can end its script element.
std::string as_script_data(const json::Json& data) {
  std::string escaped;
  for (const char c : data.dump(-1, ' ', false, json::Json::error_handler_t::replace))
    escaped += c == '<' ? std::string_view(R"(\u003c)") : std::string_view(&c, 1);
  return escaped;
}

}  // namespace

void require_reports() {
  if (report_files().contains("chart.min.js")) return;
  throw InputError(
      "--report needs Chart.js, which was not found when cuelbo was built. Install "
      "libjs-chart.js, or give CMake -DCUELBO_CHART_JS=/path/to/chart.min.js, and build again");
}

void write_report(Report report, const std::filesystem::path& path) {
  std::string command = "cuelbo";
  for (const std::string& argument : report.arguments) command += " " + quote_for_shell(argument);
  drop_bulk(report.result);
  json::Json record{{"Version", version()}};
  // Only the program has a command to repeat.
  if (!report.arguments.empty()) {
    record = {{"Command", command},
              // As text, because JavaScript would round a large one.
              {"Seed", std::to_string(report.seed)},
              {"Version", version()},
              {"Device", report.result.at("device")},
              {"Precision", report.result.at("precision")}};
  }
  json::Json data{{"name", report.name},
                  {"text", report.text},
                  {"warnings", report.warnings},
                  {"record", record},
                  {"result", report.result}};
  if (report.plots.is_object()) data.update(report.plots);

  const auto files = report_files();
  detail::write_atomically(path, [&](const detail::Append& append) {
    append(files.at("page.html"));
    append(R"(<script id="data" type="application/json">)");
    append(as_script_data(data));
    append("</script>\n");
    for (const char* script : {"chart.min.js", "draw.js", "data.js", "charts.js"})
      append(fmt::format("<script>\n{}\n</script>\n", files.at(script)));
    append("</body>\n</html>\n");
  });
}

}  // namespace cuelbo::schema
