#include "models/regimes/regime_priors.hpp"

#include <algorithm>

#include "models/common/fine_scale.hpp"

namespace cuelbo::detail {
namespace {

/// The shape of the variances' default inverse gamma. One state's sd may be thousands of times
/// another's at a cost of a few nats.
constexpr double kVarianceShape = 0.25;

/// It follows the spread within the tightest state, and not that between states. It grows with the
/// ties, so that no state gains by collapsing onto them, as onto returns of exactly zero.
double default_variance_scale(const Series& series) {
  const FineScale fine = fine_scale(series.values, 0.025);
  return 0.01 * static_cast<double>(fine.ties) * std::pow(std::clamp(fine.sd, 1e-8, 1.0), 2);
}

/// By the trapezoid rule, on nodes that crowd about each prior's mode.
double log_chance_of_rising(const std::vector<Prior>& sds) {
  if (std::ranges::count(sds, sds[0].text, &Prior::text) == std::ssize(sds) &&
      std::ranges::count(sds, sds[0].code, &Prior::code) == std::ssize(sds))
    return -kernels::log_gamma(static_cast<double>(sds.size()) + 1);
  std::vector<double> nodes;
  for (const Prior& prior : sds) {
    for (int i = -2000; i <= 2000; ++i) nodes.push_back(prior.mode() + 1e-6 * std::sinh(i / 100.0));
  }
  std::ranges::sort(nodes);
  // The chance that the sds so far rise, and that the last of them is below each node.
  std::vector<double> below(nodes.size(), 1);
  for (const Prior& prior : sds) {
    double total = 0;
    double last = 0;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const double height = below[i] * std::exp(prior.density.at(nodes[i]).value);
      if (i > 0) total += (nodes[i] - nodes[i - 1]) * (height + last) / 2;
      below[i] = total;
      last = height;
    }
  }
  return std::log(below.back());
}

/// Lists name[1], name[2], ... with their priors: each one's own, or else the `shared` one that the
/// user gave, or else `otherwise`.
std::vector<Prior> list_for_states(RegimePriors& priors, GivenPriors& given, std::string_view name,
                                   Index states, const std::optional<Prior>& shared,
                                   const Prior& otherwise) {
  std::vector<Prior> all;
  for (Index j = 1; j <= states; ++j) {
    const std::string own = fmt::format("{}[{}]", name, j);
    std::optional<Prior> stated = given.take(own, otherwise.support);
    if (!stated) stated = shared;
    all.push_back(stated.value_or(otherwise));
    priors.parameters.push_back({.name = own, .prior = all.back().text});
    if (stated) priors.stated.push_back({.name = own, .prior = *stated});
  }
  return all;
}

void list_moves(RegimePriors& priors, GivenPriors& given, Index states) {
  constexpr Interval kChance{.low = 0, .high = 1};
  const double total = RegimePriors::kStay + static_cast<double>(states - 1);
  const std::optional<Prior> stay = states > 1 ? given.take("stay", kChance) : std::nullopt;
  for (Index from = 0; from < states; ++from) {
    std::optional<Prior> stated;
    Index stated_to = from;
    std::vector<std::string> names;
    for (Index to = 0; to < states; ++to) {
      if (to == from) continue;
      const std::string& name = names.emplace_back(fmt::format("move[{},{}]", from + 1, to + 1));
      const std::optional<Prior> own = given.take(name, kChance);
      if (!own) continue;
      if (stated) {
        throw InputError(fmt::format(
            "the moves from state {} add up to less than 1, so only one of them takes a prior",
            from + 1));
      }
      stated = own;
      stated_to = to;
      priors.stated.push_back({.name = name, .prior = *own});
    }
    std::string text = fmt::format("Dirichlet(1, and {} to stay)", RegimePriors::kStay);
    if (!stated) stated = stay;
    if (stated) {
      const double share = stated_to == from ? RegimePriors::kStay : 1;
      const Prior replaced = make_prior("beta", {share, total - share});
      priors.chances.push_back(
          {.from = from, .to = stated_to, .given = stated->density, .replaced = replaced.density});
      text = stated->text + (stated_to == from ? " to stay"
                             : states > 2      ? fmt::format(" to move to {}", stated_to + 1)
                                               : "");
    }
    for (const std::string& name : names)
      priors.parameters.push_back({.name = name, .prior = text});
  }
}

}  // namespace

RegimePriors choose_regime_priors(const Series& series, Index states,
                                  std::span<const NamedPrior> named) {
  RegimePriors priors;
  GivenPriors given(named);
  const Prior usual_mean = make_prior("normal", {series.centre, series.scale});
  for (const Prior& prior :
       list_for_states(priors, given, "mean", states, given.take("mean", kAnyNumber), usual_mean))
    priors.means.push_back(prior.in_units(series.scale, series.centre).density);

  std::optional<Prior> shared = given.take("sd", kAboveZero);
  if (const std::optional<Prior> variance = given.take("variance", kAboveZero)) {
    if (shared) throw InputError("give a prior for sd or for variance, but not both");
    shared = variance->of_root();
  }
  priors.variance_scale = default_variance_scale(series);
  const Prior usual_sd =
      make_prior("inverse_gamma",
                 {kVarianceShape, priors.variance_scale * series.scale * series.scale})
          .of_root();
  const std::vector<Prior> sds = list_for_states(priors, given, "sd", states, shared, usual_sd);
  for (const Prior& prior : sds) priors.sds.push_back(prior.in_units(series.scale).density);
  priors.log_rising = log_chance_of_rising(sds);
  if (!(priors.log_rising > std::log(1e-6)))
    throw InputError("regimes are numbered by rising sd, and the priors of the sds do not rise");

  list_moves(priors, given, states);
  given.refuse_unknown();
  return priors;
}

}  // namespace cuelbo::detail
