#include "schema/report_files.hpp"

namespace cuelbo::schema {

std::map<std::string_view, std::string_view> report_files() {
  return {
#include "report_files.inc"
  };
}

}  // namespace cuelbo::schema
