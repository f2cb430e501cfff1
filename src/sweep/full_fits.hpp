// The models of a sweep that its kernels cannot fit, or leave in doubt.
#pragma once

#include "core/session.hpp"
#include "sweep/score.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

struct TaggedKey {
  std::uint64_t tag;
  Key key;
};

/// Returns their records, in any order. Below Effort::rough_fit, each gets only a quick look. Small
/// models run side by side, which changes no bit of their results.
std::string fit_one_by_one(Session& session, const Space& space,
                           const std::vector<TaggedKey>& models, Effort effort,
                           const FitOptions& options);

}  // namespace cuelbo::detail
