// A report: one page that holds its data, its scripts and the plotting library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "schema/result_json.hpp"

namespace cuelbo::schema {

struct Report {
  std::string name;  ///< Of the command.
  std::vector<std::string> arguments;
  std::uint64_t seed = 0;
  json::Json result;  ///< What --json prints.
  json::Json plots;   ///< Further keys for report/charts.js.
  std::string text;
  std::vector<std::string> warnings;
};

/// Throws if this build cannot write reports.
CUELBO_API void require_reports();

/// A failed write leaves any file already there as it was.
CUELBO_API void write_report(Report report, const std::filesystem::path& path);

}  // namespace cuelbo::schema
