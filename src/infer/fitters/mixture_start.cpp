#include <algorithm>

#include "estimate/faults.hpp"
#include "estimate/pipeline.hpp"
#include "infer/fitters/optimise.hpp"

namespace cuelbo::detail {
namespace {

struct Mode {
  Normal normal;
  double elbo;
};

/// Distinct optima of the ELBO, best first, from narrow starts 2 to 16 sds away from `fitted`.
std::vector<Mode> find_modes(const Job& job, const Normal& fitted, const Matrix& directions) {
  const Abilities able = job.model.target()->abilities();
  const FitOptions brief{.seed = job.options.seed, .max_iterations = able.gradient ? 25 : 450};
  std::vector<Mode> found;
  const auto search_from = [&](const Normal& start) {
    const Optimum o = fit_full_rank({job.session, job.model, brief, false}, start);
    found.push_back({Normal::from(o.q), o.convergence.trace.back()});
  };
  search_from(fitted);
  for (Index i = 0; i < directions.cols(); ++i) {
    const Vector away = fitted.factor * directions.col(i).normalized() * (2 << i % 4);
    for (const double side : {-1.0, 1.0}) {
      const Normal start{fitted.mean + side * away, fitted.factor / 4};
      // With more draws than Adam's first check, which does not narrow a start as L-BFGS does.
      const Request probe{{.gradient = able.gradient ? Gradient::reparam : Gradient::none,
                           .samples = able.gradient ? 8 : 1 << 17}};
      if (is_finite(run_pipeline(job.session, job.model, start.convert(Family::full_rank), probe)))
        search_from(start);
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Mode::elbo);

  constexpr double kNegligible = 8;  // nats below the best
  std::vector<Mode> distinct;
  for (const Mode& mode : found) {
    const auto is_near = [&](const Mode& kept) {
      return kept.normal.lower().solve(mode.normal.mean - kept.normal.mean).norm() < 2;
    };
    if (mode.elbo > found.front().elbo - kNegligible && std::ranges::none_of(distinct, is_near)) {
      distinct.push_back(mode);
    }
  }
  return distinct;
}

}  // namespace

Distribution start_mixture(const Job& job, const Normal& fitted) {
  const Index dim = fitted.dim();
  const Index components =
      Distribution::checked_size(Family::mixture, dim, job.options.family_size);
  const Request request{{.samples = 8 + 4 * components, .seed = job.options.seed},
                        stream_for(Purpose::restart)};
  const Matrix directions = as_columns(draw_noise(job.session, dim, request), dim);
  const std::vector<Mode> modes = find_modes(job, fitted, directions);

  // Spare components share the best mode, a little apart so that they can learn different things.
  const Normal& frame = modes.front().normal;
  const Index spare = std::max<Index>(components - size_of(modes), 0);
  Vector logits(components);
  Matrix means(dim, components);
  Matrix log_scales(dim, components);
  for (Index c = 0; c < components; ++c) {
    const bool shared = spare > 0 && (c == 0 || c >= size_of(modes));
    const Mode& mode = modes[shared ? 0 : to_size(c)];
    logits[c] =
        mode.elbo - modes.front().elbo - (shared ? std::log(static_cast<double>(spare + 1)) : 0);
    means.col(c) = frame.lower().solve(mode.normal.mean - frame.mean);
    if (shared) means.col(c) += 0.5 * directions.col(c).normalized();
    log_scales.col(c) = frame.lower().solve(mode.normal.factor).rowwise().norm().array().log();
  }
  Vector parameters = as_vector(frame.convert(Family::mixture, components).parameters());
  parameters.tail(components * (1 + 2 * dim)) << logits, means.reshaped(), log_scales.reshaped();
  return {Family::mixture, dim, components, flatten(parameters)};
}

}  // namespace cuelbo::detail
