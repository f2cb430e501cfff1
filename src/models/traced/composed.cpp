// Distributions that are made from others: by truncation, censoring and mixing.
#include <fmt/format.h>

#include <algorithm>

#include "cuelbo/error.hpp"
#include "models/traced/law.hpp"

namespace cuelbo::traced {
namespace {

using namespace detail;

/// Whether a condition is known to hold in every row.
bool always(const Value& condition) {
  return condition.node()->is_data() &&
         std::ranges::all_of(condition.node()->numbers, [](double x) { return x == 1; });
}

/// As `where`, but it makes only the sides that some row takes.
Value choose(const Value& condition, const std::function<Value()>& a,
             const std::function<Value()>& b) {
  return always(condition) ? a() : always(1 - condition) ? b() : where(condition, a(), b());
}

const Law& plain_law(const Distribution& distribution, std::string_view use) {
  const Law& law = distribution.law();
  if (!law.support.is_joint() && !law.censoring) return law;
  throw InputError(fmt::format("{} cannot be {}", law.text, use));
}

const Tails& tails_of(const Law& law, std::string_view use) {
  if (law.tails.below) return law.tails;
  throw InputError(
      fmt::format("{} cannot be {}, since its distribution function is not known here. That of a "
                  "normal, Cauchy, Laplace, logistic, log-normal, exponential or Weibull is, and "
                  "so is that of a t, gamma or beta whose parameters are data",
                  law.text, use));
}

/// A law within limits, which are moved into its support. It has no density yet.
Law limited(std::string_view name, const Law& whole, const Value& low, const Value& high) {
  const auto shown = [](const Value& limit) {
    return limit.node()->named ? limit.node()->name : describe(limit);
  };
  Law law{fmt::format("{}({}, {}, {})", name, whole.text, shown(low), shown(high)),
          whole.parameters,
          whole.support,
          {}};
  law.parameters.insert(law.parameters.end(), {low, high});
  common_size(law.parameters, law.text);
  Support& support = law.support;
  support.low = max(low, support.low);
  support.high = min(high, support.high);
  if (!support.discrete()) support.kind = Support::Kind::closed;
  const Value has_room =
      support.discrete() ? support.low <= support.high : support.low < support.high;
  if (has_room.node()->is_data() && !always(has_room))
    throw InputError(fmt::format("the limits of {} leave none of its support", law.text));
  return law;
}

/// It takes the difference of the two smaller tails.
Value log_chance_between(const Law& whole, const Value& low, const Value& high) {
  const Tails& tails = tails_of(whole, "truncated");
  const auto is_free = [](const Value& limit, const Value& inside) -> Value {
    return limit.node()->is_data() && inside.node()->is_data() ? 1 - inside : 0;
  };
  const Value free_above = is_free(high, high < whole.support.high);
  const auto without_floor = [&] {
    return choose(free_above, [] { return 0; }, [&] { return tails.below(high); });
  };
  const auto between = [&] {
    const Value under = tails.below(low);
    const Value over = tails.above(high);
    const Value outer = where(under < over, tails.below(high), tails.above(low));
    const Value share = -expm1(where(under < over, under, over) - outer);
    const Value width = high - low;
    // Every such law has a density at a half.
    const Value middle = where(width < kNoLimit, low + width / 2, 0.5);
    return where(share < kNarrowShare, whole.log_density(middle) + log(width), outer + log(share));
  };
  return choose(is_free(low, whole.support.low < low), without_floor,
                [&] { return choose(free_above, [&] { return tails.above(low); }, between); });
}

/// Of counts: a short sum, or all but the count of 0.
Value log_chance_of_counts(const Distribution& whole, const Law& law) {
  constexpr double kMostCounts = 256;
  const Node& low = *law.support.low.node();
  const Value is_cut = law.support.high < whole.law().support.high;
  if (low.is_data() && low.size == 1 && low.at(0) <= 1 && always(1 - is_cut)) {
    if (low.at(0) <= 0) return 0;
    // Where nearly every count is 0, rounding could leave less than the chance of a 1.
    return log(max(-expm1(whole.log_density(0)), exp(whole.log_density(1))));
  }
  const Node& high = *law.support.high.node();
  if (!low.is_data() || !high.is_data() || low.size * high.size > 1 ||
      !(high.at(0) - low.at(0) < kMostCounts)) {
    throw InputError(
        fmt::format("{} needs limits of 1 and infinity, or two numbers that are less than {} apart "
                    "and within every row's support",
                    law.text, kMostCounts));
  }
  const double first = std::ceil(low.at(0));
  Value total = whole.log_density(first);
  for (int i = 1; first + i <= high.at(0); ++i)
    total = log_add_exp(total, whole.log_density(first + i));
  return total;
}

/// Data outside one part's support are no mistake in a mixture.
Value log_density_anywhere(const Distribution& part, const Value& x) {
  const Support& support = part.law().support;
  if (!x.node()->is_data()) return part.log_density(x);
  const Value low = support.low.node()->is_data() ? support.low : -kNoLimit;
  const Value high = support.high.node()->is_data() ? support.high : kNoLimit;
  const Value inside =
      support.kind == Support::Kind::open ? (x > low) * (x < high) : (x >= low) * (x <= high);
  if (always(inside)) return part.log_density(x);
  const Value stand_in =
      support.discrete()
          ? low
          : where(low > -kNoLimit, where(high < kNoLimit, (low + high) / 2, low + 1), high - 1);
  return where(inside, part.log_density(where(inside, x, stand_in)), -kNoLimit);
}

Distribution share(Law law) { return Distribution(std::make_shared<const Law>(std::move(law))); }

}  // namespace

Distribution truncated(const Distribution& whole, const Value& low, const Value& high) {
  Law law = limited("Truncated", plain_law(whole, "truncated"), low, high);
  const Value log_chance = law.support.discrete()
                               ? log_chance_of_counts(whole, law)
                               : log_chance_between(whole.law(), law.support.low, law.support.high);
  if (log_chance.node()->is_data() && !always(log_chance > -kNoLimit))
    throw InputError(fmt::format("the limits of {} leave it no probability", law.text));
  law.log_density = [=](const Value& x) { return whole.log_density(x) - log_chance; };
  return share(std::move(law));
}

Distribution censored(const Distribution& whole, const Value& low, const Value& high) {
  const Tails tails = tails_of(plain_law(whole, "censored"), "censored");
  Law law = limited("Censored", whole.law(), low, high);
  if (!low.node()->is_data() || !high.node()->is_data())
    throw InputError(fmt::format("the limits of {} must be data", law.text));
  law.censoring = [=](const Value& y) { return (y >= high) - (y <= low); };
  law.log_density = [=](const Value& y) {
    const auto rest = [&] {
      return choose(y <= low, [&] { return tails.below(y); }, [&] { return whole.log_density(y); });
    };
    return choose(y >= high, [&] { return tails.above(y); }, rest);
  };
  return share(std::move(law));
}

Distribution mixture(const std::vector<Value>& weights, const std::vector<Distribution>& parts) {
  if (parts.empty() || weights.size() != parts.size()) {
    throw InputError(
        fmt::format("a mixture needs a weight for each of its parts, but has {} and {}",
                    weights.size(), parts.size()));
  }
  Support support = parts[0].law().support;
  std::vector<Argument> arguments;
  std::vector<std::string_view> texts;
  Value total = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const Law& own = plain_law(parts[k], "part of a mixture");
    if (own.support.discrete() != support.discrete())
      throw InputError(fmt::format(
          "a mixture cannot have both {} and {}, since only one is discrete", texts[0], own.text));
    if (own.support.kind != support.kind && !support.discrete())
      support.kind = Support::Kind::closed;
    support.low = min(support.low, own.support.low);
    support.high = max(support.high, own.support.high);
    arguments.push_back({"weight", weights[k], Must::not_be_negative});
    texts.push_back(own.text);
    total = total + weights[k];
  }
  if (support.discrete()) support.kind = Support::Kind::whole_numbers;
  Law law = make_distribution("Mixture", arguments, support, [=](const Value& x) {
              Value sum = log(weights[0]) + log_density_anywhere(parts[0], x);
              for (std::size_t k = 1; k < parts.size(); ++k)
                sum = log_add_exp(sum, log(weights[k]) + log_density_anywhere(parts[k], x));
              return sum - log(total);
            }).law();
  law.text = fmt::format("Mixture({})", fmt::join(texts, ", "));
  for (const Distribution& part : parts)
    law.parameters.insert(law.parameters.end(), part.law().parameters.begin(),
                          part.law().parameters.end());
  return share(std::move(law));
}

Distribution mixture(const Value& weights, const std::vector<Distribution>& parts) {
  std::vector<Value> each;
  each.reserve(weights.size());
  for (std::size_t k = 0; k < weights.size(); ++k) each.push_back(weights[k]);
  return mixture(each, parts);
}

}  // namespace cuelbo::traced
