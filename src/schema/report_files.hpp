#pragma once

#include <map>
#include <string_view>

namespace cuelbo::schema {

/// The text of each file in the report folder, and of Chart.js if the build found it.
std::map<std::string_view, std::string_view> report_files();

}  // namespace cuelbo::schema
