#pragma once

#include <cmath>

#include "base/records.hpp"
#include "cuelbo/error.hpp"
#include "cuelbo/sweep.hpp"
#include "math/number.hpp"

namespace cuelbo::detail {

/// How much work a model has had. Checkpoints hold these numbers.
enum class Effort : std::uint16_t {
  screened = 0,  ///< A few draws in the batched kernels or in a quick look,
  averaged = 1,  ///< or those again, for its posterior.
  refined = 2,   ///< Fresh draws there, to the target error.
  rough_fit = 3,
  full_fit = 4,
};

/// The standard error that models aim for until they prove to matter.
inline constexpr double kScreenError = 0.0125;

/// The head of a model's record. After it comes the reason for a failure or, past screening, the
/// mean and sd of each value in its posterior. Checkpoints hold this layout.
struct Score {
  enum class State : std::uint16_t { ok = 0, unreliable = 1, failed = 2, needs_fit = 3 };

  double value = -kernels::kInfinity;
  double error = kernels::kInfinity;
  double elbo = -kernels::kInfinity;
  double elbo_error = kernels::kInfinity;
  double pareto_k = kernels::kNotANumber;  ///< NaN if there is none.
  double ess = 0;
  double samples = 0;
  /// Equal for models that can be ranked together. Odd for a Bayes factor.
  std::uint64_t observed = 0;
  State state = State::needs_fit;
  EvidenceKind kind = EvidenceKind::evidence;
  Effort effort = Effort::screened;
  /// A full fit's Evidence::Method. It is 0 in other records, and in all those of release 1.0.0.
  std::uint8_t fit_method = 0;
  std::uint8_t is_quick_look = 0;  ///< Whether it is from one, and not from the batched kernels.

  [[nodiscard]] bool has_value() const { return state == State::ok || state == State::unreliable; }
  /// Whether it takes a share of the probability.
  [[nodiscard]] bool has_evidence() const { return has_value() && kind == EvidenceKind::evidence; }
  [[nodiscard]] ModelStatus status() const {
    return state == State::ok ? ModelStatus::ok
           : has_value()      ? ModelStatus::unreliable
                              : ModelStatus::failed;
  }
  [[nodiscard]] Evidence::Method method() const {
    if (fit_method != 0) return static_cast<Evidence::Method>(fit_method);
    if (kind == EvidenceKind::lower_bound) return Evidence::Method::bound;
    return samples == 0 && state == State::ok ? Evidence::Method::exact
                                              : Evidence::Method::importance;
  }
  [[nodiscard]] Evidence evidence() const {
    return {.value = value,
            .standard_error = error,
            .pareto_k = std::isnan(pareto_k) ? std::nullopt : std::optional(pareto_k),
            .ess = ess,
            .samples = static_cast<std::int64_t>(samples),
            .reliable = state == State::ok,
            .lower_bound = method() == Evidence::Method::bound,
            .method = method()};
  }
};
static_assert(sizeof(Score) == 72);

/// As Score::observed.
inline std::uint64_t observed_by(const Observations& o) {
  return Hash().add(o.fingerprint).add(o.rows).add(o.discrete ? 1 : 0).value() << 1 |
         (o.bayes_factor ? 1 : 0);
}

inline void add_failure(std::string& records, std::uint64_t tag, Effort effort,
                        std::string_view reason) {
  add_record(records, tag, bytes_of_one(Score{.state = Score::State::failed, .effort = effort}),
             reason);
}

struct MeanAndSd {
  double mean;
  double sd;
};

inline MeanAndSd moments_at(const std::vector<MeanAndSd>& posterior, std::size_t j) {
  if (j >= posterior.size())
    throw InputError("the checkpoint is damaged: a posterior is cut short");
  return posterior[j];
}

}  // namespace cuelbo::detail
