#pragma once

#include <stdexcept>

#include "cuelbo/export.hpp"

namespace cuelbo {

/// Any failure that the library reports. The message names the cause, and the Context that was in
/// use stays usable.
class CUELBO_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure that the caller can mend: a bad file, formula, value or option.
class CUELBO_API InputError : public Error {
 public:
  using Error::Error;
};

/// ContextOptions::progress returned false.
class CUELBO_API Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace cuelbo
