// One call of a user's callback, for the draws of many data sets.
#pragma once

#include "core/session.hpp"
#include "cuelbo/callback.hpp"

namespace cuelbo::detail {

struct CallRequest {
  const Callback& callback;
  const Draws& draws;            ///< Of one data set, on the host.
  std::exception_ptr failure{};  ///< What the callback throws for these draws alone.
};

/// It reorders the requests.
void make_calls(Session& session, std::span<CallRequest*> requests);

}  // namespace cuelbo::detail
