#pragma once

#include "models/general/general.hpp"

namespace cuelbo::detail {

/// A call's response, with whatever its options say of each row.
struct GeneralResponse {
  ResponseForm form;
  ObservedRows seen;
  Rows used;
  Observations observations;
  std::vector<std::string> classes;
};

GeneralResponse read_response(const Source& source);

}  // namespace cuelbo::detail
