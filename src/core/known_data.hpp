// What a user's model offers if the library holds all its data.
#pragma once

#include "base/records.hpp"

namespace cuelbo::detail {

class KnownData {
 public:
  virtual void add_data(Hash& hash) const = 0;

 protected:
  ~KnownData() = default;
};

}  // namespace cuelbo::detail
