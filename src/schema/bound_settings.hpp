// How the command line, C and Python spell a bound's settings, with their defaults.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>

#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail {

/// `given` looks up "alpha", "beta", "steps" or "order". `prefix` goes before them in messages.
inline Bound choose_bound(Bound::Kind kind, std::optional<std::int64_t> k, std::string_view prefix,
                          const std::function<std::optional<double>(const char*)>& given) {
  using enum Bound::Kind;
  const bool grouped = kind != elbo && kind != beta_weighted && kind != annealed && kind != cubo;
  struct Setting {
    const char* name;
    bool applies;
    double otherwise;
  };
  Bound bound{kind, k.value_or(grouped ? 64 : 1)};
  for (const Setting& setting :
       {Setting{"alpha", kind == renyi, 0.5},
        {"beta", kind == ciwae || kind == beta_weighted || kind == annealed, 0.5},
        {"steps", kind == thermodynamic, 8},
        {"order", kind == cubo, 2}}) {
    const std::optional<double> value = given(setting.name);
    if (setting.applies) {
      bound.parameter = value.value_or(setting.otherwise);
    } else if (value) {
      throw InputError(
          fmt::format("{}{} does not apply to the {} bound", prefix, setting.name, name(kind)));
    }
  }
  return bound;
}

/// With the ELBO, k is only that of the importance-weighted bound that a fit reports.
inline void set_bound(FitOptions& options, std::optional<std::int64_t> k, const Bound& bound) {
  options.k = k.value_or(options.k);
  options.bound = bound;
  if (bound.kind == Bound::Kind::elbo) options.bound.k = 1;
}

}  // namespace cuelbo::detail
