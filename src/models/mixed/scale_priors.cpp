#include "models/mixed/scale_priors.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace cuelbo::detail {
namespace {

/// What each effect's sd is multiplied by, for an effect of typical size.
std::vector<double> typical_sizes(const GroupDesign& group, const std::vector<Moments>& moments) {
  const bool cancels = group.correlated && group.effects.has_intercept();
  std::vector<double> sizes;
  double reach = 1;
  for (const Moments& own : moments) {
    sizes.push_back(cancels && own.sd > 0 ? own.sd : own.rms);
    if (cancels && own.sd > 0) reach = std::hypot(reach, own.mean / own.sd);
  }
  // As for the coefficients, the intercept must be able to cancel the slopes at their means.
  sizes[0] /= reach;
  return sizes;
}

void add_sd(GeneralRegression& r, const std::string& name, const DesignColumn& column, double size,
            bool is_as_printed) {
  const kernels::ResponseScale scale{.spread = r.scale.spread / size};
  std::optional<Prior> prior = r.chooser.given.take(name, kAboveZero);
  if (prior) {
    prior = prior->in_units(1 / column.scale);
    if (column.scale != 1) prior->text += " per unit";
  } else if (r.chooser.scale) {
    prior = make_prior("half_normal", {r.chooser.scale.value()});
  }
  if (prior && is_as_printed) r.chooser.stated.push_back({name, prior->in_units(column.scale)});
  r.add_unknown({.name = name, .prior = ""}, name, prior.value_or(default_prior(kTau, scale)),
                vague_prior(kTau, scale));
}

/// Under LKJ, the partial correlations are independent betas (Lewandowski, Kurowicka and Joe 2009).
void add_correlations(GeneralRegression& r, const std::vector<std::string>& names,
                      const std::string& label, const Prior& whole) {
  const std::size_t width = names.size();
  for (std::size_t i = 1; i < width; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const std::string name = fmt::format("cor({}, {} | {})", names[j], names[i], label);
      const std::optional<Prior> own = r.chooser.given.take(name, kCorrelationRange);
      if (own && width > 2) {
        throw InputError(fmt::format(
            "{} is one of several correlations, which need one prior; give it as cor({})=lkj(2)",
            in_quotes(name), label));
      }
      Prior prior = make_prior("lkj", {whole.density.a + static_cast<double>(width - 2 - j) / 2});
      prior.text = whole.text;
      r.add_unknown({.name = name, .prior = ""}, name, own.value_or(prior), prior);
    }
  }
}

Prior prior_of_correlations(GeneralRegression& r, const GroupDesign& group) {
  const std::string name = fmt::format("cor({})", group.label());
  Prior prior = r.chooser.given.take(name, kCorrelationRange).value_or(make_prior("lkj", {1}));
  if (prior.code.starts_with("lkj")) return prior;
  throw InputError(
      fmt::format("the prior of {} must be lkj(), not {}", in_quotes(name), prior.code));
}

}  // namespace

void standardize_effects(GroupDesign& group, std::vector<Moments>& moments) {
  for (std::size_t j = 0; j < moments.size() && !group.is_smooth(); ++j) {
    Moments& own = moments[j];
    if (own.sd == 0) continue;
    DesignColumn& column = group.effects.columns[j];
    column.centre = group.correlated && group.effects.has_intercept() ? own.mean : 0;
    column.scale = own.sd;
    own = {.mean = (own.mean - column.centre) / own.sd,
           .sd = 1,
           .rms = column.centre == 0 ? own.rms / own.sd : 1};
  }
}

std::string name_of_effect(const Design& design, const DesignColumn& column, std::size_t output) {
  const bool by_class = !design.classes.empty() && !design.ordered;
  return (by_class ? design.classes[output + 1] + ":" : "") +
         (column.term < 0 ? "Intercept" : column.name);
}

void add_scales(GeneralRegression& regression, const GroupDesign& group,
                const std::vector<Moments>& moments) {
  GeneralRegression& r = regression;
  const Design& design = r.design;
  const std::vector<DesignColumn>& columns = group.effects.columns;
  const std::string label = group.label();
  if (group.is_smooth()) {
    // A few sharp bends can take far more than the response's own spread.
    const Prior usual = vague_prior(kTau, r.scale);
    for (std::size_t output = 0; output < design.outputs(); ++output) {
      const std::string name = fmt::format("sd({})", name_of_effect(design, {label, 0}, output));
      const std::size_t stated = r.chooser.stated.size();
      const Prior chosen = r.chooser.choose({name.c_str(), kTau.role, kTau.prior}, r.scale);
      r.add_unknown({.name = name, .prior = ""}, name,
                    r.chooser.stated.size() > stated ? chosen : usual, usual);
    }
    return;
  }
  const bool is_lone = design.groups.size() == 1 && group.factors.size() == 1 &&
                       group.effects.terms.empty() && design.outputs() == 1;
  const bool has_correlations = group.correlated && columns.size() > 1;
  const bool is_centred =
      std::ranges::any_of(columns, [](const DesignColumn& own) { return own.centre != 0; });
  const Prior whole = has_correlations ? prior_of_correlations(r, group) : Prior();
  const std::vector<double> sizes = typical_sizes(group, moments);
  for (std::size_t output = 0; output < design.outputs(); ++output) {
    std::vector<std::string> names;
    for (std::size_t j = 0; j < columns.size(); ++j) {
      const std::string& name = names.emplace_back(name_of_effect(design, columns[j], output));
      add_sd(r, is_lone ? kTau.name : fmt::format("sd({} | {})", name, label), columns[j], sizes[j],
             j > 0 || !is_centred);
    }
    if (has_correlations) add_correlations(r, names, label, whole);
  }
}

}  // namespace cuelbo::detail
