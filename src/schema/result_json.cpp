#include "schema/result_json.hpp"

#include <fmt/format.h>

#include <cmath>

namespace cuelbo::json {
namespace {

Json describe(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

/// A probability or its error, which is NaN where there is none.
Json if_known(double number) { return std::isnan(number) ? Json() : Json(number); }

Json with_error(double value, double error) { return {{"value", value}, {"se", error}}; }

Json describe(const Estimate& e) {
  return {{"value", e.value},
          {"se", e.standard_error},
          {"reliable", e.reliable},
          {"samples", e.samples},
          {"meaning", name(e.meaning)}};
}

Json describe(const Evidence& e) {
  return {{"value", e.value},
          {"se", e.standard_error},
          {"pareto_k", describe(e.pareto_k)},
          {"ess", e.ess},
          {"reliable", e.reliable},
          {"samples", e.samples},
          {"lower_bound", e.lower_bound},
          {"method", name(e.method)}};
}

Json describe(const Finding& f) { return {{"code", f.code}, {"message", f.message}}; }

Json describe(const Marginal& m) { return {{"name", m.name}, {"mean", m.mean}, {"sd", m.sd}}; }

Json describe(const ParameterSummary& s) {
  return {{"name", s.name}, {"mean", s.mean},     {"sd", s.sd},
          {"low", s.low},   {"median", s.median}, {"high", s.high}};
}

Json describe(const LeaveOneOut& loo) {
  return {{"value", loo.value},
          {"se", loo.standard_error},
          {"reliable", loo.reliable},
          {"monte_carlo_se", loo.monte_carlo_error},
          {"effective_parameters", loo.effective_parameters},
          {"refits", loo.refits},
          {"influential", loo.influential}};
}

Json describe(const PriorSensitivity& s) {
  return {{"prior", s.prior},
          {"wider", if_known(s.wider)},
          {"narrower", if_known(s.narrower)},
          {"se", s.standard_error},
          {"refitted", s.refitted}};
}

Json describe(const RankingSensitivity& s) {
  return {{"factor", s.factor},
          {"ranking_survives", s.ranking_survives},
          {"best_survives", s.best_survives},
          {"complete", s.complete},
          {"wider", if_known(s.wider)},
          {"narrower", if_known(s.narrower)},
          {"prior", s.prior}};
}

Json describe(const Parameter& p) {
  return {{"name", p.name},
          {"prior", p.prior},
          {"positive", p.positive},
          {"centre", p.centre},
          {"scale", p.scale}};
}

Json describe(const EstimatorVariance& row) {
  return {{"gradient", name(row.gradient)},
          {"sampling", name(row.sampling)},
          {"k", row.k},
          {"samples", row.samples},
          {"variance", row.variance},
          {"variance_low", row.variance_low},
          {"variance_high", row.variance_high},
          {"snr", row.snr},
          {"bias", row.bias},
          {"bias_noise", row.bias_noise},
          {"seconds", row.seconds},
          {"cost", row.cost},
          {"best", row.best},
          {"biased", row.biased}};
}

Json describe(const DeviceInfo& info) {
  return {{"device", name(info.device)},
          {"gpu", info.gpu < 0 ? Json() : Json(info.gpu)},
          {"name", info.name},
          {"usable", info.usable},
          {"detail", info.detail}};
}

/// A result's keys, with where it was computed if that is known.
Json placed(const Placement& placement, Json json) {
  if (placement.device == Device::automatic) return json;
  json["device"] = name(placement.device);
  json["device_name"] = placement.hardware;
  json["device_reason"] = placement.reason;
  return json;
}

Json describe(const Difference& d) { return with_error(d.value, d.standard_error); }

template <class T>
Json describe_each(const std::vector<T>& all) {
  Json list = Json::array();
  for (const T& one : all) list.push_back(describe(one));
  return list;
}

Json describe(const std::vector<Figure>& parts) {
  Json json = Json::object();
  for (const Figure& p : parts) json[p.name] = with_error(p.value, p.standard_error);
  return json;
}

/// A list of values for each column.
Json describe_bound(const Bound& bound, const Estimate& e) {
  Json json = describe(e);
  json.update({{"name", name(bound.kind)},
               {"k", bound.k},
               {"parameter", bound.parameter},
               {"pareto_k", describe(e.pareto_k)}});
  return json;
}

Json describe(const SweptModel& model) {
  Json json{{"rank", model.rank},
            {"model", model.call},
            {"group", model.group},
            {"terms", model.terms},
            {"status", name(model.status)},
            {"failure", model.failure},
            {"log_evidence", describe(model.log_evidence)},
            {"elbo", with_error(model.elbo, model.elbo_error)},
            {"gap", model.log_evidence.value - model.elbo},
            {"evidence_kind", name(model.evidence_kind)},
            {"probability", if_known(model.probability)},
            {"probability_se", if_known(model.probability_error)},
            {"too_close_to_next", model.too_close_to_next},
            {"posterior", describe_each(model.posterior)}};
  return json;
}

}  // namespace

Json describe(const Table& table) {
  Json json = Json::object();
  for (const std::string& column : table.column_names()) {
    json[column] = table.is_text(column) ? Json(table.text(column)) : Json(table.numbers(column));
  }
  return json;
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

Json describe(const GradientCheck& check) {
  return placed(check.placement, {{"passed", check.passed},
                                  {"message", check.message},
                                  {"faults", check.faults},
                                  {"supplied", check.supplied},
                                  {"numerical", check.numerical}});
}

Json describe(const Bound& bound, const Estimate& e) {
  Json json{{"bound", describe_bound(bound, e)},
            {"parts", describe(e.parts)},
            {"curve", Json::array()},
            {"gradient", e.gradient}};
  if (bound.kind == Bound::Kind::cubo) json["bound"]["k"] = e.samples;
  json["bound"]["biased"] = e.biased;
  for (const CurvePoint& p : e.curve)
    json["curve"].push_back({{"k", p.k}, {"value", p.value}, {"se", p.standard_error}});
  return placed(e.placement, std::move(json));
}

Json describe(const Fit& fit) {
  const Observations& observations = fit.model.observations;
  Json json{{"model", fit.model.call},
            {"rows", observations.rows},
            {"dropped_rows", observations.dropped_rows},
            {"observations",
             {{"response", observations.response},
              {"success", observations.success},
              {"discrete", observations.discrete},
              {"bayes_factor", observations.bayes_factor},
              {"fingerprint", fmt::format("{:016x}", observations.fingerprint)}}},
            {"family", fit.q.dim() == 0 ? Json() : Json(name(fit.q.family()))},
            {"converged", fit.converged()},
            {"stop", name(fit.stop)},
            {"iterations", fit.iterations},
            {"elbo", describe(fit.elbo)},
            {"iw_bound", describe(fit.iw_bound)},
            {"objective", describe_bound(fit.bound, fit.objective)},
            {"log_evidence", describe(fit.log_evidence)},
            {"posterior", describe_each(fit.posterior)},
            {"summary", describe_each(fit.summary)},
            {"coverage", fit.coverage},
            {"draws_ess", fit.draws_ess},
            {"draws_reliable", fit.draws_reliable},
            {"loo", fit.loo ? describe(*fit.loo) : Json()},
            {"parameters", describe_each(fit.model.parameters)},
            {"tuned", Json::array()},
            {"q",
             {{"dim", fit.q.dim()},
              {"size", fit.q.size()},
              {"outcomes", fit.q.outcomes()},
              {"parameters", fit.q.parameters()}}},
            {"trace", fit.trace},
            {"findings", describe_each(fit.findings)},
            {"warnings", fit.warnings},
            {"model_warnings", fit.model.warnings},
            {"priors", fit.model.priors},
            {"bounds", describe(fit.bounds)},
            {"figures", describe(fit.figures)},
            {"notes", fit.notes},
            {"tables", Json::object()}};
  for (const NamedTable& own : fit.tables) json["tables"][own.name] = describe(own.table);
  json["iw_bound"]["k"] = fit.k;
  for (std::size_t i = 0; i < fit.model.tuned.size(); ++i) {
    const Parameter& p = fit.model.tuned[i];
    json["tuned"].push_back(
        {{"name", p.name}, {"positive", p.positive}, {"value", fit.tuned.at(i)}});
  }
  return placed(fit.placement, std::move(json));
}

Json describe(const Comparison& comparison) {
  Json models = Json::array();
  for (const ComparedModel& model : comparison.models) {
    Json factor = with_error(model.log_bayes_factor, model.log_bayes_factor_error);
    const std::optional<Meaning>& meaning = model.log_bayes_factor_meaning;
    factor["meaning"] = meaning ? Json(name(*meaning)) : Json();
    models.emplace_back(describe(model.fit))
        .update({{"rank", model.rank},
                 {"evidence_kind", name(model.evidence_kind)},
                 {"probability", if_known(model.probability)},
                 {"probability_se", if_known(model.probability_error)},
                 {"log_bayes_factor", factor},
                 {"too_close_to", model.too_close_to},
                 {"loo_difference", model.loo_difference
                                        ? with_error(model.loo_difference->value,
                                                     model.loo_difference->standard_error)
                                        : Json()},
                 {"sensitivity", describe_each(model.sensitivity)}});
  }
  return placed(
      comparison.placement,
      {{"reliable", comparison.reliable},
       {"models", models},
       {"notes", comparison.notes},
       {"loo_agrees", comparison.loo_agrees ? Json(*comparison.loo_agrees) : Json()},
       {"sensitivity", comparison.sensitivity ? describe(*comparison.sensitivity) : Json()}});
}

Json describe(const VarianceReport& report) {
  return placed(report.placement, {{"rows", describe_each(report.rows)}, {"notes", report.notes}});
}

Json describe(const WeightsSummary& summary) {
  Json json{{"zero_weights", summary.zero_weights},
            {"autocorrelation_time", summary.autocorrelation_time},
            {"elbo", describe(summary.elbo)},
            {"iw_bound", describe(summary.iw_bound)},
            {"log_evidence", describe(summary.log_evidence)},
            {"findings", describe_each(summary.findings)},
            {"warnings", summary.warnings}};
  json["iw_bound"]["k"] = summary.k;
  return placed(summary.placement, std::move(json));
}

Json describe(const Scores& scores) {
  return placed(scores.placement, {{"rows", scores.rows},
                                   {"dropped_rows", scores.dropped_rows},
                                   {"alarms", scores.alarms},
                                   {"unreliable", scores.unreliable},
                                   {"threshold", scores.threshold},
                                   {"false_alarms", scores.false_alarms},
                                   {"figures", describe(scores.figures)},
                                   {"strangest", describe(scores.strangest)},
                                   {"findings", describe_each(scores.findings)},
                                   {"warnings", scores.warnings}});
}

Json describe(const Predictions& predictions) {
  return placed(
      predictions.placement,
      {{"rows", predictions.rows},
       {"dropped_rows", predictions.dropped_rows},
       {"coverage", predictions.coverage},
       {"reliable", predictions.reliable},
       {"predictions", predictions.table.rows() == 0 ? Json() : describe(predictions.table)},
       {"findings", describe_each(predictions.findings)},
       {"warnings", predictions.warnings}});
}

Json describe(const PosteriorDraws& draws) {
  Json json{{"names", draws.table.column_names()},
            {"values", Json::array()},
            {"ess", draws.ess},
            {"reliable", draws.reliable}};
  for (const std::string& name : draws.table.column_names())
    json["values"].push_back(draws.table.numbers(name));
  return json;
}

Json describe(const Sweep& sweep) {
  Json json{{"ranked", sweep.ranked},      {"bayes_factors", sweep.bayes_factors},
            {"reliable", sweep.reliable},  {"evaluated", sweep.evaluated},
            {"failed", sweep.failed},      {"unreliable", sweep.unreliable},
            {"models", Json::array()},     {"troubled", Json::array()},
            {"inclusion", Json::object()}, {"coefficients", Json::array()},
            {"search", nullptr},           {"findings", describe_each(sweep.findings)},
            {"warnings", sweep.warnings}};
  for (const SweptModel& model : sweep.models) json["models"].push_back(describe(model));
  for (const SweptModel& model : sweep.troubled) json["troubled"].push_back(describe(model));
  for (const Inclusion& own : sweep.inclusion)
    json["inclusion"][own.term] = with_error(own.probability, own.standard_error);
  for (const AveragedCoefficient& c : sweep.coefficients) {
    json["coefficients"].push_back(
        {{"name", c.name}, {"mean", c.mean}, {"sd", c.sd}, {"se", c.standard_error}});
  }
  if (sweep.search)
    json["search"] = {{"possible", sweep.search->possible},
                      {"explored", sweep.search->explored},
                      {"found_late", sweep.search->found_late}};
  return placed(sweep.placement, std::move(json));
}

Json describe(const Gap& gap) {
  Json json{
      {"total", describe(gap.total)},   {"optimiser", describe(gap.optimiser)},
      {"family", describe(gap.family)}, {"reliable", gap.reliable},
      {"gains", Json::object()},        {"advice", gap.advice ? Json(name(*gap.advice)) : Json()}};
  for (const RicherFamily& r : gap.richer)
    json["gains"][std::string(name(r.family))] = describe(r.gain);
  return json;
}

Json describe_weights_bound(const Estimate& bound) {
  return placed(bound.placement, {{"iw_bound", describe(bound)}});
}

Json describe(const ModelInfo& model) {
  return {{"model", model.call},
          {"rows", model.observations.rows},
          {"dropped_rows", model.observations.dropped_rows},
          {"parameters", describe_each(model.parameters)},
          {"model_warnings", model.warnings}};
}

Json describe(const std::vector<DeviceInfo>& devices) { return describe_each(devices); }

}  // namespace cuelbo::json
