// Options as they were set. They take on a meaning when a function reads them.
#pragma once

#include "cuelbo/cuelbo.h"
#include "cuelbo/error.hpp"
#include "schema/settings.hpp"

struct cuelbo_options {
  cuelbo::schema::GivenOptions values;
  cuelbo::Cluster cluster{};
};

namespace cuelbo::c_api {

using schema::Scope;

inline schema::Settings settings_of(Scope scope, const cuelbo_options* options) {
  if (options == nullptr) return {};
  if (options->cluster.all_gather && !overlap(scope, Scope::sweep))
    throw InputError("only a sweep takes a cluster");
  schema::Settings settings = schema::read_settings(scope, schema::FrontEnd::c, options->values);
  settings.sweep.sharing.cluster = options->cluster;
  return settings;
}

}  // namespace cuelbo::c_api
