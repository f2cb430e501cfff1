#include "core/comparable.hpp"

#include <fmt/format.h>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

/// Why two models' evidence cannot be compared, or nothing if it can.
std::string difference(const Observations& a, const Observations& b) {
  if (a.rows != b.rows) {
    return fmt::format("one has {} rows and the other {}; make_models drops rows for all alike",
                       a.rows, b.rows);
  }
  if (a.fingerprint != b.fingerprint) {
    return a.response == b.response
               ? fmt::format(
                     "{} has other values, other rows, or other weights or censoring in each",
                     a.response)
               : fmt::format("one is of {} and the other of {}, which is another response or scale",
                             a.response, b.response);
  }
  if (a.discrete != b.discrete) {
    return "one gives them a probability and the other a density, which is another scale";
  }
  if (a.bayes_factor != b.bayes_factor) {
    return "one has prior=g, whose evidence is only relative to other models with that prior";
  }
  return {};
}

}  // namespace

void require_comparable(const ModelInfo& a, const ModelInfo& b) {
  const std::string reason = difference(a.observations, b.observations);
  if (reason.empty()) return;
  throw InputError(fmt::format("cannot compare {} with {}, because their observations differ: {}",
                               a.call, b.call, reason));
}

}  // namespace cuelbo::detail
