#include "estimate/recipe.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "core/options.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo::detail {
namespace {

using Kind = Bound::Kind;
using kernels::Objective;
using kernels::Rule;

constexpr Index kMaxDenseDim = 2048;

void refuse_if(bool condition, std::string_view message) {
  if (condition) throw InputError(std::string(message));
}

void set_objective(Recipe& r) {
  Bound& bound = r.options.bound;
  const double p = bound.parameter;
  r.weigh.blend = is_linear(bound.kind) ? 1 : 0;
  switch (bound.kind) {
    case Kind::ciwae:
      r.weigh.blend = p;
      break;
    case Kind::renyi:
      refuse_if(std::abs(p - 1) < 1e-6, "at alpha = 1 the Renyi bound is the ELBO; use elbo");
      r.weigh.power = 1 - p;
      break;
    case Kind::jackknife:
      refuse_if(bound.k < 2, "the jackknife needs k of at least 2");
      r.weigh.objective = Objective::jackknife;
      break;
    case Kind::thermodynamic:
      refuse_if(p != std::floor(p), "tvo's steps must be a whole number");
      r.weigh.objective = Objective::thermodynamic;
      r.weigh.steps = static_cast<int>(p);
      break;
    case Kind::cubo:
      require_between<Index>("cubo's samples", r.options.samples, 1, Index{1} << 24);
      refuse_if(r.options.sampling != Sampling::iid, "cubo pools all its draws; use iid sampling");
      r.weigh.power = p;
      bound.k = r.options.samples;
      break;
    case Kind::beta_weighted:
      r.likelihood_weight = 1 / p;
      r.multiplier = p;
      break;
    case Kind::annealed:
      r.likelihood_weight = p;
      break;
    case Kind::piwae:
      refuse_if(r.options.sampling != Sampling::iid, "piwae pools all its draws; use iid sampling");
      refuse_if(r.options.samples >> 24 > bound.k, "piwae takes at most 2^24 groups");
      break;
    default:
      break;
  }
}

void set_rule(Recipe& r, const Distribution& q) {
  const Gradient gradient = r.options.gradient.value();
  Bound& bound = r.options.bound;
  const bool power_mean = r.weigh.objective == Objective::power_mean;
  const bool linear = is_linear(bound.kind) || (power_mean && bound.k == 1);
  const auto only_if = [&](bool suits, std::string_view instead) {
    refuse_if(!suits,
              fmt::format("the {} gradient would be biased for the {} bound with k = {}; use {}",
                          name(gradient), name(bound.kind), bound.k,
                          power_mean ? instead : "reparam or score"));
  };
  switch (gradient) {
    case Gradient::stl:
      only_if(linear, "dreg");
      [[fallthrough]];
    case Gradient::dreg:
      only_if(power_mean, "reparam");
      r.rule = Rule::path_only;
      break;
    case Gradient::rloo:
      only_if(linear, "vimco");
      [[fallthrough]];
    case Gradient::vimco:
      only_if(power_mean, "score");
      r.rule = Rule::leave_one_out;
      if (bound.k == 1) {
        // Groups do not change the ELBO. They only say whose mean is a draw's baseline.
        const Index units = r.options.sampling == Sampling::rqmc ? r.options.scrambles : 2;
        r.weigh.blend = 1;
        bound.k = std::clamp<Index>(r.options.samples / std::max<Index>(units, 1), 2, 16);
      }
      break;
    case Gradient::score:
      r.rule = Rule::score;
      break;
    case Gradient::linearised:
    case Gradient::local:
      only_if(linear, "dreg");
      bound.k = 1;  // groups do not change the ELBO
      refuse_if(!q.is_normal() || q.dim() > kMaxDenseDim,
                fmt::format("the {} gradient needs a normal q of up to {} dimensions; use stl",
                            name(gradient), kMaxDenseDim));
      break;
    default:
      break;
  }
  r.weigh.path_rule = r.rule;
  const bool others_serve = r.rule != Rule::score && power_mean && bound.k > 1;
  r.weigh.score_rule = others_serve ? Rule::leave_one_out : Rule::score;
}

void check_discreteness(Recipe& r, const Target& target, const Distribution& q) {
  const Gradient gradient = r.options.gradient.value();
  const std::vector<Index> outcomes = target.outcomes();
  if (!outcomes.empty() && q.outcomes() != outcomes) {
    throw InputError(fmt::format("{} needs a categorical q with {} outcomes", target.info().call,
                                 fmt::join(outcomes, ", ")));
  }
  if (q.is_discrete() && outcomes.empty() && target.dim() > 0 && !target.abilities().by_user)
    throw InputError(fmt::format("the unknowns of {} are continuous, and this q is discrete",
                                 target.info().call));
  if (gradient != Gradient::exact && !r.relaxed()) {
    if (!q.is_discrete() || !r.has_path()) return;
    throw InputError(
        fmt::format("a discrete q has no {} gradient; use rloo, vimco, score, exact or gumbel",
                    name(gradient)));
  }
  if (!q.is_discrete())
    throw InputError(fmt::format("the {} gradient is for a discrete q", name(gradient)));
  const EstimateOptions& o = r.options;
  if (o.bound.kind != Kind::elbo)
    throw InputError(
        fmt::format("the {} gradient is for the ELBO; use vimco or score", name(gradient)));
  r.options.bound.k = 1;  // groups do not change the ELBO
  if (r.relaxed()) {
    r.meaning = Meaning::training_objective;
    return;
  }
  refuse_if(o.split || o.batch_rows != 0 || !target.info().tuned.empty(),
            "the exact gradient takes no split, minibatches or tuned parameters; use rloo");
  r.rule = Rule::score;
}

void check_extras(const Recipe& r, const Target& target, const Distribution& q) {
  const EstimateOptions& o = r.options;
  const Kind kind = o.bound.kind;
  const bool local = o.gradient == Gradient::local;
  const bool reweighted = kind == Kind::beta_weighted || kind == Kind::annealed;
  const Abilities able = target.abilities();
  const auto need = [&](bool wanted, bool offered, std::string_view lack) {
    if (wanted && !offered) throw InputError(fmt::format("{} {}", target.info().call, lack));
  };
  need(r.has_path(), able.gradient,
       "has no gradient; use rloo, vimco or score, or none for the bound alone");
  need(reweighted || o.split, able.likelihood,
       "has no separate likelihood, which split and the beta and annealed bounds need");
  need(o.batch_rows != 0, able.rows > 0, "has no rows of one length, which minibatches need");
  need(local, able.local_noise,
       "is not a built-in regression, which the local gradient needs; use stl");
  refuse_if(o.split && kind != Kind::elbo, "only the ELBO splits into a likelihood and a KL term");
  refuse_if(o.curve && (is_linear(kind) || kind == Kind::cubo || kind == Kind::jackknife),
            "the curve against K is for the iw, miwae, ciwae, piwae, renyi and tvo bounds");
  refuse_if(o.exact_entropy && (!is_linear(kind) || !q.is_normal() || r.rule != Rule::total),
            "the exact entropy is for the ELBO of a normal q, with the reparam gradient or its "
            "linearised or local forms");
  if (o.batch_rows == 0) return;
  refuse_if(!is_linear(kind),
            fmt::format("minibatches would bias the {} bound, which is not linear "
                        "in the rows; use the ELBO, or all the rows",
                        name(kind)));
  refuse_if(local, "the local gradient uses all the rows; with minibatches use reparam or stl");
  require_between<Index>("batch_rows", o.batch_rows, 1, able.rows);
  require_between<Index>("batches", o.batches, 1, o.samples);
}

}  // namespace

bool is_linear(Kind kind) {
  return kind == Kind::elbo || kind == Kind::beta_weighted || kind == Kind::annealed;
}

Meaning meaning_of(const Bound& bound) {
  switch (bound.kind) {
    case Kind::jackknife:
      return Meaning::estimate;
    case Kind::cubo:
      return bound.parameter > 1 ? Meaning::upper_bound : Meaning::estimate;
    case Kind::beta_weighted:
      return bound.parameter >= 1 ? Meaning::lower_bound : Meaning::training_objective;
    case Kind::annealed:
      return bound.parameter == 1 ? Meaning::lower_bound : Meaning::training_objective;
    default:
      return Meaning::lower_bound;
  }
}

EstimateOptions with_defaults(EstimateOptions options, const Distribution& q) {
  if (!options.gradient) options.gradient = q.is_discrete() ? Gradient::vimco : Gradient::reparam;
  if (options.samples == 0) {
    const Index k = std::clamp<Index>(options.bound.k, 1, Index{1} << 24);
    options.samples = std::max<Index>(16384 / k, 32) * k;
  }
  return options;
}

Recipe make_recipe(const EstimateOptions& given, const Target& target, const Distribution& q) {
  const EstimateOptions options = with_defaults(given, q);
  check_bound(options.bound);
  Recipe recipe{options, meaning_of(options.bound)};
  set_objective(recipe);
  set_rule(recipe, q);
  check_discreteness(recipe, target, q);
  check_extras(recipe, target, q);
  if (recipe.gradient()) recipe.tuned = size_of(target.info().tuned);
  refuse_if(recipe.tuned > 0 && options.bound.kind == Kind::piwae && options.samples > 1 << 24,
            "piwae pools at most 2^24 draws for a model's tuned parameters");
  return recipe;
}

}  // namespace cuelbo::detail
