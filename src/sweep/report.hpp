// What a finished sweep tells its user.
#pragma once

#include "sweep/ranking.hpp"

namespace cuelbo::detail {

/// With rows for the first `reported` models. `explored` is from `search`, or else empty. Every
/// process must call it.
Sweep report(ScoredModels& scored, const Ranking& ranking, Index reported,
             const std::vector<bool>& explored);

/// Replaces the leading process's file, if it names one, by every model's row. Every process must
/// call it.
void write_csv(const std::filesystem::path& path, const ScoredModels& scored,
               const Ranking& ranking);

}  // namespace cuelbo::detail
