// Options as they were set. They take on a meaning when an OptionReader reads them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/cuelbo.h"

namespace cuelbo::c_api {

using ProgressFunction = std::function<bool(const Progress&)>;
using OptionValue =
    std::variant<std::string, std::int64_t, double, std::vector<double>, std::vector<std::string>,
                 Approximation, void*, Allocator, ProgressFunction>;

}  // namespace cuelbo::c_api

struct cuelbo_options {
  std::map<std::string, cuelbo::c_api::OptionValue, std::less<>> values;
};
