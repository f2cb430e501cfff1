// Saved fits. An older file is migrated to the latest format, which is the only one that is read.
#include <fmt/format.h>

#include <charconv>
#include <utility>

#include "base/atomic_file.hpp"
#include "base/packed.hpp"
#include "base/stored_json.hpp"
#include "core/predictive.hpp"
#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"
#include "families/distribution.hpp"
#include "infer/common/posterior.hpp"
#include "infer/summary.hpp"
#include "models/vae/autoencoder_file.hpp"
#include "schema/design_json.hpp"
#include "schema/result_json.hpp"

namespace cuelbo {
namespace {

using json::describe;
using json::dump;
using json::Json;

using detail::read_count;

constexpr detail::StoredFormat kFitFormat{"cuelbo fit", 2, "fit"};

/// JSON has no infinity, so a figure that is not finite is written as null.
double read_figure(const Json& json, double if_null) {
  return json.is_null() ? if_null : json.get<double>();
}
double read_bound(const Json& json) { return read_figure(json, -kernels::kInfinity); }
double read_error(const Json& json) { return read_figure(json.at("se"), kernels::kInfinity); }

std::optional<double> read_pareto_k(const Json& json) {
  const Json k = json.value("pareto_k", Json());
  return k.is_null() ? std::nullopt : std::optional(k.get<double>());
}

template <class Choice>
Choice read_choice(const Json& json) {
  Choice choice{};
  parse(json.get<std::string>(), choice);
  return choice;
}

Estimate read_estimate(const Json& json) {
  return {read_bound(json.at("value")),
          read_error(json),
          json.at("reliable"),
          read_count(json, "samples"),
          {},
          read_choice<Meaning>(json.at("meaning")),
          read_pareto_k(json)};
}

ModelInfo read_model(const Json& json) {
  const Json& observed = json.at("observations");
  ModelInfo model{
      json.at("model"),
      Observations{observed.at("response"), read_count<std::size_t>(json, "rows"),
                   read_count<std::size_t>(json, "dropped_rows"), observed.at("discrete")},
      {},
      json.at("model_warnings")};
  model.observations.bayes_factor = observed.at("bayes_factor");
  model.observations.success = observed.value("success", "");
  const std::string digits = observed.at("fingerprint");
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, model.observations.fingerprint, 16).ptr != end) {
    throw InputError("its fingerprint is not hexadecimal");
  }
  for (const Json& p : json.at("parameters")) {
    model.parameters.push_back(
        {p.at("name"), p.at("prior"), p.at("positive"), p.at("centre"), p.at("scale")});
  }
  return model;
}

Approximation read_q(const Json& json) {
  if (json.at("family").is_null()) return detail::no_approximation();
  const Json& q = json.at("q");
  std::vector<detail::Index> outcomes;
  for (const Json& count : q.value("outcomes", Json::array()))
    outcomes.push_back(detail::as_count(count, "number of outcomes"));
  return detail::make_approximation(read_choice<Family>(json.at("family")), read_count(q, "dim"),
                                    read_count(q, "size"), q.at("parameters"), outcomes);
}

std::vector<Figure> read_parts(const Json& json) {
  std::vector<Figure> parts;
  for (const auto& [name, part] : json.items()) {
    parts.push_back({name, read_bound(part.at("value")), read_error(part)});
  }
  return parts;
}

Table read_columns(const Json& json) {
  Table table;
  for (const auto& [name, column] : json.items()) {
    if (!column.empty() && column.at(0).is_string()) {
      table.add_text(name, column);
      continue;
    }
    std::vector<double> numbers;
    for (const Json& value : column) numbers.push_back(read_figure(value, kernels::kNotANumber));
    table.add_numbers(name, std::move(numbers));
  }
  return table;
}

/// Keys that only latent-variable models fill, and which a file may leave out.
void read_latent_results(const Json& json, Fit& fit) {
  fit.log_evidence.lower_bound = json.at("log_evidence").value("lower_bound", false);
  fit.model.priors = json.value("priors", fit.model.priors);
  fit.notes = json.value("notes", fit.notes);
  fit.bounds = read_parts(json.value("bounds", Json::object()));
  fit.figures = read_parts(json.value("figures", Json::object()));
  if (!json.contains("tables")) return;
  for (const auto& [name, table] : json.at("tables").items())
    fit.tables.push_back(
        {.name = name, .table = read_columns(table), .series = json.at("series").value(name, "")});
}

constexpr std::array kOrigins{"weighted", "exact", "approximate"};

std::vector<double> read_packed(const Json& json) {
  return detail::unpack_numbers(json.get_ref<const std::string&>());
}

Json describe_sample(const detail::WeightedSample& sample) {
  return {{"names", sample.names},
          {"origin", kOrigins[static_cast<std::size_t>(sample.origin)]},
          {"weights", detail::pack_numbers(sample.weights)},
          {"values", detail::pack_numbers(sample.values)},
          {"unknowns", detail::pack_numbers(sample.unknowns)}};
}

std::shared_ptr<const detail::WeightedSample> read_sample(const Json& json, std::size_t dim) {
  if (json.is_null()) return nullptr;
  auto sample = std::make_shared<detail::WeightedSample>();
  json.at("names").get_to(sample->names);
  sample->weights = read_packed(json.at("weights"));
  sample->values = read_packed(json.at("values"));
  sample->unknowns = read_packed(json.at("unknowns"));
  const auto* origin = std::ranges::find(kOrigins, json.at("origin").get<std::string>());
  sample->origin = static_cast<detail::WeightedSample::Origin>(origin - kOrigins.begin());
  const std::size_t count = sample->weights.size();
  if (sample->values.empty() || sample->values.size() != sample->names.size() * count ||
      (!sample->unknowns.empty() &&
       (sample->unknowns.size() < dim * count || sample->unknowns.size() % count != 0)) ||
      origin == kOrigins.end() ||
      !(std::abs(detail::as_vector(sample->weights).sum() - 1) < 1e-9) ||
      std::ranges::min(sample->weights) < 0)
    throw InputError("its sample is damaged");
  return sample;
}

Json describe_predictive(const detail::Predictive& kept) {
  Json json{{"kind", kept.kind},
            {"likelihood", kept.likelihood ? Json(name(*kept.likelihood)) : Json()},
            {"classes", kept.classes},
            {"arrays", Json::object()}};
  for (const auto& [key, numbers] : kept.arrays)
    json["arrays"][key] = detail::pack_numbers(numbers);
  return json;
}

std::shared_ptr<const detail::Predictive> read_predictive(const Json& json) {
  if (json.is_null()) return nullptr;
  auto kept = std::make_shared<detail::Predictive>();
  json.at("kind").get_to(kept->kind);
  if (!json.at("likelihood").is_null())
    kept->likelihood = read_choice<Likelihood>(json["likelihood"]);
  json.at("classes").get_to(kept->classes);
  for (const auto& [key, numbers] : json.at("arrays").items())
    kept->arrays[key] = read_packed(numbers);
  return kept;
}

std::optional<LeaveOneOut> read_loo(const Json& json) {
  if (json.is_null()) return {};
  LeaveOneOut loo{
      .value = read_bound(json.at("value")),
      .standard_error = read_error(json),
      .monte_carlo_error = read_figure(json.at("monte_carlo_se"), kernels::kInfinity),
      .effective_parameters = read_figure(json.at("effective_parameters"), kernels::kInfinity),
      .refits = read_count(json, "refits"),
      .reliable = json.at("reliable")};
  for (const Json& row : json.at("influential"))
    loo.influential.push_back(detail::as_count(row, "influential row"));
  return loo;
}

/// Format 1 kept no draws, no codes for its warnings, and no terms or levels. Only a vae regains
/// its design.
void migrate_from_1(Json& json) {
  Json& evidence = json.at("log_evidence");
  evidence["method"] = name(evidence.value("lower_bound", false) ? Evidence::Method::bound
                            : evidence.at("samples") == 0        ? Evidence::Method::exact
                                                                 : Evidence::Method::importance);
  for (const char* key : {"sample", "predictive", "loo"}) json[key] = Json();
  json["coverage"] = FitOptions().coverage;
  json["series"] = Json::object();
  json["findings"] = Json::array();
  const Json warnings = json.at("warnings");
  for (const Json& warning : warnings)
    json["findings"].push_back({{"code", "uncoded"}, {"message", warning}});
  json["design"] = json.contains("network")
                       ? detail::describe_design(detail::design_of_network(json["network"]))
                       : Json();
}

Fit read_fit(Json json) {
  if (json["version"] == 1) migrate_from_1(json);
  Fit fit{read_model(json), read_q(json)};
  fit.stop = read_choice<Stop>(json.at("stop"));
  fit.iterations = read_count<int>(json, "iterations");
  for (const Json& value : json.at("trace")) fit.trace.push_back(read_bound(value));
  fit.elbo = read_estimate(json.at("elbo"));
  fit.iw_bound = read_estimate(json.at("iw_bound"));
  fit.k = read_count(json.at("iw_bound"), "k");
  const Json& e = json.at("log_evidence");
  fit.log_evidence = {read_bound(e.at("value")), read_error(e),   read_pareto_k(e), e.at("ess"),
                      read_count(e, "samples"),  e.at("reliable")};
  const Json& objective = json.at("objective");
  fit.objective = read_estimate(objective);
  fit.bound = {read_choice<Bound::Kind>(objective.at("name")), read_count(objective, "k"),
               objective.at("parameter")};
  for (const Json& m : json.at("posterior")) {
    fit.posterior.push_back({m.at("name"), read_figure(m.at("mean"), kernels::kInfinity),
                             read_figure(m.at("sd"), kernels::kInfinity)});
  }
  fit.log_evidence.method = read_choice<Evidence::Method>(e.at("method"));
  for (const Json& finding : json.at("findings")) {
    fit.findings.push_back({.code = finding.at("code"), .message = finding.at("message")});
  }
  json.at("warnings").get_to(fit.warnings);
  fit.sample = read_sample(json.at("sample"), fit.model.parameters.size());
  fit.predictive = read_predictive(json.at("predictive"));
  fit.loo = read_loo(json.at("loo"));
  fit.coverage = json.at("coverage");
  if (!(fit.coverage > 0 && fit.coverage < 1)) throw InputError("its coverage is not a share");
  for (const Json& p : json.at("tuned")) {
    fit.model.tuned.push_back({p.at("name"), "", p.at("positive")});
    fit.tuned.push_back(p.at("value"));
  }
  read_latent_results(json, fit);
  if (json.contains("device")) {
    fit.placement.device = read_choice<Device>(json["device"]);
    fit.placement.hardware = json.value("device_name", "");
    fit.placement.reason = json.value("device_reason", "");
  }
  if (!json.at("design").is_null() || json.contains("network"))
    fit.model.design = std::make_shared<const detail::Design>(detail::read_design(json["design"]));
  if (json.contains("network"))
    fit.network = detail::read_network(json["network"], *fit.model.design);
  if (fit.model.parameters.size() != fit.q.dim() && (fit.q.dim() > 0 || !fit.sample)) {
    throw InputError("its parameters and q differ in length");
  }
  detail::summarise_posterior(fit);
  return fit;
}

}  // namespace

std::string to_json(const Fit& fit) { return dump(describe(fit)); }

void save_fit(const Fit& fit, const std::filesystem::path& path) {
  Json json{{"kind", kFitFormat.kind}, {"version", kFitFormat.version}};
  json.update(describe(fit));
  const auto& design = fit.model.design;
  json["design"] = design ? detail::describe_design(*design) : Json();
  json["sample"] = fit.sample ? describe_sample(*fit.sample) : Json();
  json["predictive"] = fit.predictive ? describe_predictive(*fit.predictive) : Json();
  json["series"] = Json::object();
  for (const NamedTable& own : fit.tables) {
    if (!own.series.empty()) json["series"][own.name] = own.series;
  }
  if (fit.network && design) json["network"] = detail::describe_network(*fit.network, *design);
  detail::write_atomically(path, dump(json) + "\n");
}

Fit load_fit(const std::filesystem::path& path) {
  return detail::load_stored<Json>(path, kFitFormat, read_fit);
}

}  // namespace cuelbo
