#include "schema/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/require.hpp"
#include "base/text.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::schema {
namespace {

std::vector<Option> offered_into(Settings& settings, Scope scope, FrontEnd front_end) {
  std::vector<Option> rows = detail::option_table(settings, scope);
  std::erase_if(rows, [&](const Option& row) {
    return row.only_in.value_or(front_end) != front_end || row.not_in == front_end;
  });
  return rows;
}

void require_known(std::string_view key, const std::vector<Option>& rows, FrontEnd front_end) {
  if (std::ranges::find(rows, key, &Option::name) != rows.end()) return;
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const Option& row : rows) names.push_back(spell(row.name, front_end));
  throw InputError(fmt::format("there is no option {}; the options are {}",
                               detail::in_quotes(spell(key, front_end)), fmt::join(names, ", ")));
}

void read_option(const Option& row, const OptionValue& given, FrontEnd front_end,
                 const ReadOptions& file) {
  const detail::Member& member = row.member;
  const std::string spelled = spell(row.name, front_end);
  const auto* text = std::get_if<std::string>(&given);
  // Python has lists of its own, so there a comma is a part of a name.
  const bool unsplit =
      front_end == FrontEnd::python && member.type->is_list && member.type->kind == ValueKind::text;
  detail::for_option(spelled, [&] {
    if (text != nullptr && member.type->kind == ValueKind::table)
      return member.read(read_table(*text, file));
    if (text != nullptr && unsplit) return member.read(std::vector{*text});
    member.read(given);
  });
  row.check(spelled, /*allows_fallback=*/front_end != FrontEnd::program);
}

void check_company(const Option& row, const std::vector<Option>& rows, const GivenOptions& given,
                   FrontEnd front_end) {
  for (const std::string_view other : row.excluded) {
    if (!given.contains(other)) continue;
    throw InputError(
        fmt::format("{} does not go with {}", spell(row.name, front_end), spell(other, front_end)));
  }
  if (row.need.name.empty() || front_end != FrontEnd::program) return;
  const Option& needed = *std::ranges::find(rows, row.need.name, &Option::name);
  if (row.need.value.empty() ? given.contains(needed.name) : needed.member.text() == row.need.value)
    return;
  throw InputError(fmt::format("{} needs {}{}{}", spell(row.name, front_end),
                               spell(row.need.name, front_end), row.need.value.empty() ? "" : " ",
                               row.need.value));
}

/// Gives a bound the k and the parameter that its kind has by default.
void complete_bound(Bound& bound, const GivenOptions& given, FrontEnd front_end) {
  using Kind = Bound::Kind;
  const bool grouped = bound.kind != Kind::elbo && bound.kind != Kind::beta_weighted &&
                       bound.kind != Kind::annealed && bound.kind != Kind::cubo;
  if (!given.contains("k")) bound.k = grouped ? FitOptions().k : 1;
  const auto all = detail::bound_parameters();
  const auto own = std::ranges::find(all, bound.kind, &detail::BoundParameter::kind);
  if (own != all.end() && !given.contains(own->name)) bound.parameter = own->fallback;
  for (const detail::BoundParameter& other : all) {
    if (!given.contains(other.name) || (own != all.end() && own->name == other.name)) continue;
    throw InputError(fmt::format("{} does not apply to the {} bound", spell(other.name, front_end),
                                 name(bound.kind)));
  }
}

/// Fills the members that follow from several options, or that share one.
void complete(Settings& s, Scope scope, const GivenOptions& given, FrontEnd front_end) {
  s.fit.seed = s.estimate.seed = s.variance.seed = s.sweep.seed = s.score.seed = s.front_end.seed;
  s.sweep.model = s.model;
  s.predict.seed = s.draws.seed = s.front_end.seed;
  s.score.drop_missing = s.predict.drop_missing = s.model.drop_missing;
  s.score.encoding = s.predict.encoding = s.file.encoding;
  if (overlap(scope, Scope::fit | Scope::compare)) {
    // With the ELBO, k is only that of the importance-weighted bound that a fit reports.
    if (s.fit.bound.kind != Bound::Kind::elbo) s.fit.bound.k = s.fit.k;
    complete_bound(s.fit.bound, given, front_end);
  } else if (overlap(scope, Scope::estimate)) {
    if (!given.contains("bound") && (given.contains("k") || s.estimate.curve))
      s.estimate.bound.kind = Bound::Kind::importance_weighted;
    complete_bound(s.estimate.bound, given, front_end);
  }
  if (given.contains("observations")) {
    s.callback.observations =
        observations_of(s.front_end.response, s.front_end.observations, s.front_end.discrete);
  } else if (given.contains("response") || given.contains("discrete")) {
    throw InputError("'response' and 'discrete' need 'observations'");
  }
}

}  // namespace

Scope scope_of(std::string_view command) {
  constexpr Scope kData = Scope::context | Scope::file | Scope::rows;
  static const std::map<std::string_view, Scope> scopes{
      {"fit", kData | Scope::fit},
      {"compare", kData | Scope::compare},
      {"estimate", kData | Scope::estimate},
      {"variance", kData | Scope::variance},
      {"sweep", kData | Scope::sweep | Scope::subsets | Scope::repeats},
      {"score", kData | Scope::score},
      {"predict", kData | Scope::predict},
      {"weights", Scope::context | Scope::file | Scope::weights},
      {"devices", Scope::context},
      {"context", Scope::context},
      {"callback", Scope::callback}};
  return scopes.at(command);
}

std::vector<Option> offered_options(Scope scope, FrontEnd front_end) {
  static Settings defaults;
  return offered_into(defaults, scope, front_end);
}

std::string spell(std::string_view name, FrontEnd front_end) {
  std::string spelled(name);
  if (front_end != FrontEnd::python) std::ranges::replace(spelled, '_', '-');
  return front_end == FrontEnd::program ? "--" + spelled : spelled;
}

std::string explain(const Option& option) {
  const detail::Member::Type& type = *option.member.type;
  const std::string help = fmt::format(fmt::runtime(option.help), fmt::join(type.choices, ", "));
  if (!option.fallback.empty()) return fmt::format("{} (default: {})", help, option.fallback);
  const std::string value = type.kind == ValueKind::flag ? "" : option.member.text();
  return value.empty() ? help : fmt::format("{} (default: {})", help, value);
}

Settings read_settings(Scope scope, FrontEnd front_end, const GivenOptions& given) {
  Settings settings;
  if (given.empty()) return settings;
  const std::vector<Option> rows = offered_into(settings, scope, front_end);
  for (const auto& [key, value] : given) require_known(key, rows, front_end);
  for (const Option& row : rows) {
    if (const auto found = given.find(row.name); found != given.end())
      read_option(row, found->second, front_end, settings.file);
  }
  for (const Option& row : rows) {
    if (given.contains(row.name)) check_company(row, rows, given, front_end);
  }
  complete(settings, scope, given, front_end);
  return settings;
}

}  // namespace cuelbo::schema
