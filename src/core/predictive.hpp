#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cuelbo/error.hpp"
#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// What a fit keeps for its predictions, besides its design and its draws. It is plain data, so
/// that every model's is saved in the same way.
struct Predictive {
  std::string kind;                        ///< Which model reads it.
  std::optional<Likelihood> likelihood{};  ///< Unset for a choice among classes.
  std::vector<std::string> classes{};
  std::map<std::string, std::vector<double>, std::less<>> arrays{};

  /// A file may hold anything.
  static void require_sound(bool holds) {
    if (!holds) throw InputError("what the fit keeps for predictions is damaged");
  }
  [[nodiscard]] const std::vector<double>& array(std::string_view name,
                                                 std::optional<std::size_t> size = {}) const {
    const auto found = arrays.find(name);
    require_sound(found != arrays.end() &&
                  found->second.size() == size.value_or(found->second.size()));
    return found->second;
  }
};

}  // namespace cuelbo::detail
