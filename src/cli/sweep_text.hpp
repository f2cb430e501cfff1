#pragma once

#include <cuelbo/sweep.hpp>
#include <string>

namespace cuelbo::cli {

std::string to_text(const Sweep& sweep);

}  // namespace cuelbo::cli
