#include "models/common/fine_scale.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

namespace cuelbo::detail {

FineScale fine_scale(std::vector<double> values, double share) {
  constexpr std::ptrdiff_t kLeastWindow = 10;
  std::ranges::sort(values);
  std::span<double> commonest;
  for (auto first = values.begin(); first != values.end();) {
    const auto end = std::upper_bound(first, values.end(), *first);
    if (end - first > std::ssize(commonest)) commonest = {first, end};
    first = end;
  }
  FineScale fine{.sd = std::numeric_limits<double>::infinity(), .ties = commonest.size()};
  const auto count = static_cast<double>(values.size());
  const auto tied = values.begin() + (commonest.data() - values.data());
  values.erase(tied + 1, tied + std::ssize(commonest));

  const std::ptrdiff_t window = std::max<std::ptrdiff_t>(std::lround(share * count), kLeastWindow);
  // A window ends at the next distinct value, so that rounded values count their whole step.
  for (auto first = values.begin(); values.end() - first > window;
       first = std::upper_bound(first, values.end(), *first)) {
    const auto end = std::upper_bound(first, values.end(), first[window - 1]);
    if (end == values.end()) break;
    const double density = static_cast<double>(end - first) / count / (*end - *first);
    fine.sd = std::min(fine.sd, 1 / (density * std::sqrt(2 * std::numbers::pi)));
  }
  return fine;
}

}  // namespace cuelbo::detail
