// Options as they were set. They take on a meaning when a function reads them.
#pragma once

#include "cuelbo/cuelbo.h"
#include "schema/settings.hpp"

struct cuelbo_options {
  cuelbo::schema::GivenOptions values;
};

namespace cuelbo::c_api {

using schema::Scope;

inline schema::Settings settings_of(Scope scope, const cuelbo_options* options) {
  if (options == nullptr) return {};
  return schema::read_settings(scope, schema::FrontEnd::c, options->values);
}

}  // namespace cuelbo::c_api
