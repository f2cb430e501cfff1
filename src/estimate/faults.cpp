#include "estimate/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

/// Such as "draw 17, where mu = 0.3, tau = 2.1".
std::string describe_draw(const Model& model, std::span<const double> centre,
                          const WeightedDraws& chunk, Index first, Index draw) {
  constexpr std::size_t kMostShown = 24;
  std::vector<double> z(centre.begin(), centre.end());
  for (std::size_t i = 0; i < z.size(); ++i) z[i] += chunk.deviations[to_size(draw) * z.size() + i];
  const std::vector<double> values = model.target()->constrain(z, model.tuned());
  const std::vector<std::string> names = model.reported();
  std::string text = fmt::format("draw {}, where ", first + draw + 1);
  for (std::size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    text += fmt::format("{}{} = {}", i == 0 ? "" : ", ", names[i], values[i]);
  }
  return names.size() > kMostShown ? text + ", ..." : text;
}

std::string spell(double value) { return std::isnan(value) ? "NaN" : fmt::format("{:+}", value); }

void require_gradients(const Model& model, const Distribution& q, const WeightedDraws& chunk,
                       Index first) {
  const auto check = [&](const std::vector<double>& gradients, const std::vector<Parameter>& in) {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const std::size_t draw = i / in.size();
      if (std::isfinite(gradients[i]) || chunk.log_weights[draw] == -kernels::kInfinity) continue;
      throw Error(
          fmt::format("the gradient of {} in {} is {} at {}", model.info().call,
                      in[i % in.size()].name, spell(gradients[i]),
                      describe_draw(model, q.centre(), chunk, first, static_cast<Index>(draw))));
    }
  };
  check(chunk.gradients, model.info().parameters);
  check(chunk.tuned_gradients, model.info().tuned);
}

}  // namespace

bool is_finite(const Estimate& e) {
  return std::isfinite(e.value) && !std::isnan(e.standard_error) && all_finite(e.gradient) &&
         all_finite(e.tuned_gradient);
}

std::string find_fault(const Model& model, std::span<const double> centre,
                       const WeightedDraws& chunk, Index first) {
  for (Index draw = 0; draw < size_of(chunk.log_weights); ++draw) {
    const double log_weight = chunk.log_weights[to_size(draw)];
    if (log_weight < kernels::kInfinity) continue;
    return fmt::format("the log density of {} is {} at {}", model.info().call, spell(log_weight),
                       describe_draw(model, centre, chunk, first, draw));
  }
  return {};
}

Index silence_faults(std::span<double> log_weights) {
  Index count = 0;
  for (double& l : log_weights) {
    if (l < kernels::kInfinity) continue;
    l = -kernels::kInfinity;
    ++count;
  }
  return count;
}

void explain_non_finite(Session& session, const Model& model, const Distribution& q,
                        const Request& request, const Estimate& estimate) {
  if (model.target()->abilities().by_user) {
    bool vanishes = false;
    Index first = request.first_draw;
    visit_draws(session, model, q, request, [&](const WeightedDraws& chunk) {
      if (const std::string fault = find_fault(model, q.centre(), chunk, first); !fault.empty())
        throw Error(fault);
      require_gradients(model, q, chunk, first);
      vanishes = vanishes || !all_finite(chunk.log_weights);
      first += size_of(chunk.log_weights);
    });
    if (vanishes && !std::isfinite(estimate.value)) return;
  }
  const bool value_is_finite =
      std::isfinite(estimate.value) && !std::isnan(estimate.standard_error);
  throw Error(fmt::format(
      "the {} is not finite: the model's density overflows at some of q's draws; start from a "
      "narrower or fitted q, or rescale data that are huge or tiny{}",
      value_is_finite ? "gradient" : "bound", session.backend().single() ? ", or use f64" : ""));
}

}  // namespace cuelbo::detail
