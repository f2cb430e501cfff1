#pragma once

#include "models/laws/laws.hpp"

namespace cuelbo::detail {

/// A likelihood of the list, whose rows may be censored.
class ListedLaw : public ResponseLaw {
 public:
  explicit ListedLaw(const ResponseForm& own);

  [[nodiscard]] Value log_density(const ObservedRows& rows, Values etas,
                                  Values nuisances) const override;
};

}  // namespace cuelbo::detail
