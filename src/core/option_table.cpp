// A new option is a member of its struct, and a row here.
#include "core/option_table.hpp"

#include <algorithm>
#include <array>

#include "core/option_types.hpp"
#include "cpu/thread_pool.hpp"

namespace cuelbo::detail {
namespace {

/// An Option, with a setter for each column that only some rows fill.
struct Row : Option {
  template <class M>
  Row(std::string_view called, M* address, std::string_view text = {})
      : Option{.name = called, .member = member_at(address), .help = text} {}

  template <class Column, class Value>
  Row& set(Column& column, Value value) {
    column = std::move(value);
    return *this;
  }
  Row& between(double low, double high) { return set(range, OptionRange{low, high}); }
  Row& otherwise(std::string_view text) { return set(fallback, text); }
  Row& of(Scope steps) { return set(scope, steps); }
  Row& in(OptionGroup fitters) { return set(group, fitters); }
  Row& only(FrontEnd front_end) { return set(only_in, front_end); }
  Row& except(FrontEnd front_end) { return set(not_in, front_end); }
  Row& needs(std::string_view other, std::string_view value = {}) {
    return set(need, Need{other, value});
  }
  Row& excludes(std::vector<std::string_view> others) { return set(excluded, std::move(others)); }
  Row& output() { return set(is_output, true); }
};

constexpr double kAnyCount = 0x1p62;

std::vector<Option> rows_of(ContextOptions& o) {
  return {
      Row("device", &o.device, "{}"),
      Row("precision", &o.precision, "{}"),
      Row("threads", &o.threads, "CPU threads")
          .between(0, kernels::cpu::kMostThreads)
          .otherwise("all"),
      Row("gpu", &o.gpu, "The CUDA device's number")
          .between(-1, 0x1p16)
          .otherwise("the current one")
          .except(FrontEnd::program),
      Row("stream", &o.stream).only(FrontEnd::c),
      Row("allocator", &o.allocator).only(FrontEnd::c),
      Row("progress", &o.progress).only(FrontEnd::c),
  };
}

std::vector<Option> rows_of(ReadOptions& o) {
  return {Row("encoding", &o.encoding, "Of the data, such as windows-1252 or UTF-16")};
}

std::vector<Option> rows_of(ModelOptions& o) {
  return {
      Row("drop_missing", &o.drop_missing,
          "Drop rows with a missing value in a column that is used")
          .of(Scope::rows),
      Row("estimate_only", &o.estimate_only).of(Scope::call),
  };
}

std::vector<Option> rows_of(RegressionArrays& o) {
  return {
      Row("likelihood", &o.likelihood).only(FrontEnd::python),
      Row("names", &o.names),
      Row("intercept", &o.intercept),
      Row("standardize", &o.standardize),
      Row("prior_scale", &o.prior_scale),
      Row("priors", &o.priors),
      Row("adapt_priors", &o.adapt_priors),
  };
}

std::vector<Option> rows_of(Callback& o) {
  return {
      Row("names", &o.names),
      Row("has_gradient", &o.has_gradient),
      Row("name", &o.name, "The model's name in results"),
      Row("memory", &o.memory, "Where the draws are: {}"),
      Row("start", &o.start, "Where fits begin").otherwise("0"),
  };
}

/// The row for k is apart, as a fit reports a bound with groups whichever it optimises.
void add_bound(std::vector<Option>& rows, Bound& o, std::string_view fallback) {
  const std::vector<Option> own{
      Row("bound", &o.kind, "{}").otherwise(fallback).in(OptionGroup::bound),
      Row("alpha", &o.parameter, "For renyi").otherwise("0.5"),
      Row("beta", &o.parameter, "For ciwae, beta and annealed").otherwise("0.5"),
      Row("steps", &o.parameter, "For tvo").otherwise("8"),
      Row("order", &o.parameter, "For cubo").otherwise("2"),
  };
  rows.insert(rows.end(), own.begin(), own.end());
}

constexpr auto kBoundParameters = std::to_array<BoundParameter>({
    {Bound::Kind::renyi, "alpha", 0.5, {0, 100}},
    {Bound::Kind::ciwae, "beta", 0.5, {0, 1}},
    {Bound::Kind::beta_weighted, "beta", 0.5, {1e-6, 1e6}},
    {Bound::Kind::annealed, "beta", 0.5, {0, 1e6}},
    {Bound::Kind::thermodynamic, "steps", 8, {1, 1000}},
    {Bound::Kind::cubo, "order", 2, {1, 100}},
});

constexpr const char* kGroupSizeHelp = "Draws in each group of an importance-weighted bound";

Row target_error_row(double& member) {
  return Row("target_error", &member, "Standard error to aim for, in nats").between(1e-6, 1e6);
}

Row coverage_row(double& member) {
  return Row("coverage", &member, "The share within each interval").between(0.01, 0.9999);
}

Row checkpoint_row(std::filesystem::path& member) {
  return Row("checkpoint", &member, "Save work here, and resume from it").output();
}

Row checkpoint_seconds_row(double& member) {
  return Row("checkpoint_seconds", &member, "Time between saves").between(0, 1e9);
}

std::vector<Option> rows_of(FitOptions& o) {
  using Group = OptionGroup;
  TrainingOptions& t = o.training;
  std::vector<Option> rows{
      Row("family", &o.family, "{}").otherwise("fullrank up to 200 unknowns").in(Group::family),
      Row("family_size", &o.family_size, "The rank, degrees of freedom, components or layers")
          .otherwise("by the family")
          .in(Group::family),
      Row("start", &o.start, "The q to start from").in(Group::start).except(FrontEnd::program),
      Row("optimiser", &o.optimiser, "{}").in(Group::optimiser),
      Row("batch_rows", &o.batch_rows, "Rows in each stochastic step")
          .between(0, kAnyCount)
          .otherwise("all")
          .in(Group::minibatches),
      target_error_row(o.target_error),
      Row("max_samples", &o.max_samples, "Most draws for each figure")
          .between(1024, 0x1p24)
          .otherwise("by the model's cost"),
      Row("max_iterations", &o.max_iterations, "Most optimiser steps")
          .between(0, 1e6)
          .otherwise("2000, or 20000 for Adam"),
      Row("method", &o.method, "How to compute the evidence: {}")
          .otherwise("each in turn, until one is reliable"),
      Row("max_seconds", &o.max_seconds, "Time after which a fit ends with what it has")
          .between(1e-3, 1e9)
          .otherwise("no limit"),
      Row("max_evaluations", &o.max_evaluations, "Most evaluations of the log density")
          .between(1, kAnyCount)
          .otherwise("by the model's cost"),
      coverage_row(o.coverage),
      Row("loo", &o.loo, "Also find how well each row is predicted by the others"),
      Row("prior_factor", &o.prior_factor,
          "Also try priors this many times wider and narrower; 1 tries none")
          .between(1, 100)
          .of(Scope::compare),
      Row("predict", &o.predict, "New rows for a gp or an mlp to predict")
          .of(Scope::fit)
          .in(Group::predict),
      Row("rate", &t.rate, "Adam's first rate")
          .between(1e-9, 1e9)
          .otherwise("by the model")
          .of(Scope::fit)
          .in(Group::training),
      Row("round_steps", &t.round_steps, "Steps between looks at the progress")
          .between(1, 0x1p26)
          .of(Scope::fit)
          .in(Group::training),
      Row("warm_up", &t.warm_up, "Steps over which the KL term comes in")
          .between(0, 1e9)
          .otherwise("by the model")
          .of(Scope::fit)
          .in(Group::training),
      checkpoint_row(t.checkpoint).of(Scope::fit).in(Group::training),
      checkpoint_seconds_row(t.checkpoint_seconds).of(Scope::fit).in(Group::training),
      Row("gradient", &t.gradient, "For a vae: dreg, stl, reparam, score, rloo or vimco")
          .otherwise("dreg")
          .of(Scope::fit)
          .in(Group::encoder),
      Row("validation", &t.validation, "The share of a vae's rows that is kept back")
          .between(0, 0.9)
          .otherwise("0.15")
          .of(Scope::fit)
          .in(Group::encoder),
      Row("k", &o.k, kGroupSizeHelp).between(1, 0x1p16),
  };
  add_bound(rows, o.bound, "elbo");
  return rows;
}

std::vector<Option> rows_of(EstimateOptions& o) {
  std::vector<Option> rows{
      Row("samples", &o.samples, "All draws, a multiple of k")
          .between(1, 0x1p48)
          .otherwise("about 16384"),
      Row("gradient", &o.gradient, "{}").otherwise("reparam, or vimco for a discrete q"),
      Row("temperature", &o.temperature, "Of the gumbel gradient")
          .between(0.01, 100)
          .needs("gradient", "gumbel"),
      Row("exact_entropy", &o.exact_entropy, "Use a normal q's entropy in closed form"),
      Row("split", &o.split, "Split the ELBO into likelihood and KL terms"),
      Row("curve", &o.curve, "Also give the bound at K = 1, 2, 4, ..."),
      Row("batch_rows", &o.batch_rows, "Rows in each minibatch").otherwise("all"),
      Row("batches", &o.batches, "Minibatches that share the draws").needs("batch_rows"),
      Row("sampling", &o.sampling, "{}"),
      Row("scrambles", &o.scrambles, "Independent scrambles under rqmc")
          .between(1, 1024)
          .needs("sampling", "rqmc"),
      Row("k", &o.bound.k, kGroupSizeHelp).otherwise("64"),
  };
  add_bound(rows, o.bound, "elbo, or iw with k or a curve");
  return rows;
}

std::vector<Option> rows_of(VarianceOptions& o) {
  return {
      Row("gradient", &o.gradients, "Estimators to try").otherwise("all that suit each k"),
      Row("k", &o.ks, "1 is the ELBO, and more the importance-weighted bound").between(1, 0x1p24),
      Row("sampling", &o.samplings, "Samplings to try"),
      Row("samples", &o.samples, "Draws in one estimate").between(1, 0x1p28),
      Row("repeats", &o.repeats, "Estimates from each estimator").between(8, 1e5),
  };
}

std::vector<Option> rows_of(Subsets& o) {
  std::vector<Option> rows{
      Row("force", &o.force, "Terms that every model has"),
      Row("force_all", &o.force_all, "Keep every term, so that only the grid varies"),
      Row("max_terms", &o.max_terms, "Most terms in a model"),
      Row("likelihoods", &o.likelihoods, "Try each of these: {}"),
      Row("prior_scales", &o.prior_scales, "Try each of these prior scales").between(1e-300, 1e300),
      Row("model_prior", &o.model_prior, "uniform, bernoulli:P or beta-binomial[:A,B]")
          .otherwise("uniform"),
      Row("search", &o.search, "Score at most this many models, best first")
          .between(1, 0x1p22)
          .otherwise("all"),
  };
  for (Option& row : rows) row.excluded = {"responses", "by", "models"};
  return rows;
}

std::vector<Option> rows_of(Repeats& o) {
  return {
      Row("responses", &o.responses, "Fit the model to each of these columns").excludes({"models"}),
      Row("by", &o.by, "Fit the model to each group of rows that this column names")
          .excludes({"responses", "models"}),
  };
}

std::vector<Option> rows_of(SweepOptions& o) {
  return {
      Row("top", &o.top, "Models to report")
          .between(1, kAnyCount)
          .otherwise("10, or all that are not ranked"),
      target_error_row(o.target_error),
      Row("csv", &o.csv, "Write every model's row").output(),
      checkpoint_row(o.checkpoint),
      checkpoint_seconds_row(o.checkpoint_seconds).needs("checkpoint"),
  };
}

std::vector<Option> rows_of(ScoreOptions& o) {
  return {
      Row("k", &o.k, "Draws for each row").between(2, 0x1p16),
      Row("false_alarms", &o.false_alarms, "The share of ordinary rows that may raise an alarm")
          .between(1e-9, 0.5),
      Row("refine", &o.refine, "Optimise each row's own q first, and report the gaps"),
      Row("columns", &o.columns, "Columns to name for each row").between(0, 1000),
      Row("top", &o.top, "Rows to show").between(0, 1e5),
      Row("csv", &o.csv, "Write every row's results").output(),
  };
}

std::vector<Option> rows_of(PredictOptions& o) {
  return {coverage_row(o.coverage),
          Row("csv", &o.csv, "Write every row with its prediction").output()};
}

std::vector<Option> rows_of(DrawsOptions& o) {
  return {Row("count", &o.count, "How many draws").between(1, 0x1p24)};
}

std::vector<Option> rows_of(WeightsOptions& o) {
  return {
      Row("k", &o.k, "Weights in each group of the bound").between(1, 0x1p24).otherwise("up to 64"),
      Row("memory", &o.memory).only(FrontEnd::c),
  };
}

/// Each of these rows says which steps it belongs to.
std::vector<Option> rows_of(Settings& settings) {
  using S = Scope;
  FrontEndOptions& o = settings.front_end;
  const auto flag = [](std::string_view name, auto* member, Scope scope, std::string_view help) {
    return Row(name, member, help).of(scope).only(FrontEnd::program);
  };
  const Row seed("seed", &o.seed, "Seed of the draws");
  return {
      Row(seed)
          .of(S::fit | S::compare | S::estimate | S::variance | S::sweep | S::score | S::predict |
              S::draws)
          .except(FrontEnd::program),
      Row(seed).of(S::context).only(FrontEnd::program),
      flag("json", &o.json, S::context, "Print one JSON object"),
      flag("report", &o.report, S::file, "Also write an HTML page of plots, which works offline")
          .output(),
      flag("save", &o.save, S::fit, "Write the fit to this file").output(),
      flag("csv", &o.csv, S::fit, "Write the fit's first table, such as its results for each row")
          .output(),
      flag("draws", &o.draws, S::fit, "Write 4000 draws of the posterior").output(),
      flag("table", &o.table, S::fit, "Write the table of this name instead").needs("csv"),
      flag("gap", &o.gap, S::fit, "Say where the gap to the evidence lies, by fitting richer q's"),
      flag("q", &o.q, S::estimate | S::variance | S::score | S::predict, "A file from fit --save"),
      flag("probabilities", &o.probabilities, S::estimate,
           "In place of --q, for a discrete model of one choice")
          .excludes({"q"}),
      Row("family", &settings.fit.family, "Without q, the family to fit first")
          .of(S::variance)
          .except(FrontEnd::c)
          .excludes({"q"}),
      flag("models", &o.models, S::sweep, "In place of MODEL: a file with one call on each line"),
      flag("gpus", &o.gpus, S::estimate | S::sweep, "The GPUs that share the work")
          .otherwise("all"),
      flag("no_mpi", &o.no_mpi, S::estimate | S::sweep, "Under mpirun or srun, work alone"),
      Row("bound_only", &o.bound_only).of(S::weights).only(FrontEnd::c),
      Row("tolerance", &o.tolerance).of(S::check_gradient),
      Row("offset", &o.offset).of(S::arrays).only(FrontEnd::c),
      Row("trials", &o.trials).of(S::arrays).only(FrontEnd::c),
      Row("observations", &o.observations, "The response's values, which compare checks")
          .of(S::callback),
      Row("response", &o.response, "The name of the observations").of(S::callback),
      Row("discrete", &o.discrete, "Whether their likelihood is a mass").of(S::callback),
  };
}

}  // namespace

std::vector<Option> option_table(Settings& settings, Scope scope) {
  std::vector<Option> table;
  const auto add = [&](Scope steps, auto& options) {
    if (!overlap(steps, scope)) return;
    for (Option& row : rows_of(options)) {
      if (row.scope == Scope::none) row.scope = steps;
      if (overlap(row.scope, scope)) table.push_back(std::move(row));
    }
  };
  // First, as rows are read in this order, and reading a table needs the encoding.
  add(Scope::file, settings.file);
  add(Scope::fit | Scope::compare, settings.fit);
  add(Scope::estimate, settings.estimate);
  add(Scope::variance, settings.variance);
  add(Scope::subsets, settings.subsets);
  add(Scope::repeats, settings.repeats);
  add(Scope::sweep, settings.sweep);
  add(Scope::score, settings.score);
  add(Scope::predict, settings.predict);
  add(Scope::draws, settings.draws);
  add(Scope::weights, settings.weights);
  add(Scope::arrays, settings.arrays);
  add(Scope::callback, settings.callback);
  add(Scope::rows | Scope::call, settings.model);
  add(Scope::context, settings.context);
  add(scope, settings);
  return table;
}

std::span<const BoundParameter> bound_parameters() { return kBoundParameters; }

void Option::check(std::string_view spelled, bool allows_fallback) const {
  const bool allows_zero = allows_fallback && !fallback.empty() && !member.type->is_optional;
  if (range) member.type->check(spelled, member.address, *range, allows_zero);
}

template <class Options>
void check_options(Options options) {
  // Making the rows would slow a small estimate, so they are made once and then aimed at `options`.
  static Options defaults;
  static const std::vector<Option> rows = rows_of(defaults);
  for (const Option& row : rows) {
    if (!row.range) continue;
    const auto offset = static_cast<char*>(row.member.address) - reinterpret_cast<char*>(&defaults);
    Option own = row;
    own.member.address = reinterpret_cast<char*>(&options) + offset;
    own.check(own.name);
  }
}

template void check_options(ContextOptions);
template void check_options(EstimateOptions);
template void check_options(FitOptions);
template void check_options(DrawsOptions);
template void check_options(PredictOptions);
template void check_options(ScoreOptions);
template void check_options(Subsets);
template void check_options(SweepOptions);
template void check_options(VarianceOptions);

void check_bound(const Bound& bound) {
  require_between<std::int64_t>("k", bound.k, 1, 1 << 24);
  const auto* own = std::ranges::find(kBoundParameters, bound.kind, &BoundParameter::kind);
  if (own == kBoundParameters.end()) return;
  require_between(fmt::format("{}'s {}", name(bound.kind), own->name), bound.parameter,
                  own->range.low, own->range.high);
}

void refuse_other_options(FitOptions options, const std::vector<OptionGroup>& taken,
                          std::string_view subject) {
  FitOptions unset;
  const std::vector<Option> defaults = rows_of(unset);
  for (std::size_t i = 0; const Option& row : rows_of(options)) {
    const Member& usual = defaults[i++].member;
    if (row.group && std::ranges::count(taken, *row.group) == 0 &&
        row.member.text() != usual.text())
      throw InputError(fmt::format("{} takes no {}", subject, row.name));
  }
}

}  // namespace cuelbo::detail
