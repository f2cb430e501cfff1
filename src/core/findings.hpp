// Doubts as data, and the one function that turns them into a verdict and its wording.
#pragma once

#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/doubts.hpp"
#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// A number or a name, which a doubt's message shows in place of `{name}`.
struct Fact {
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Fact(const char* own_name, Number number) : name(own_name), value(static_cast<double>(number)) {}
  Fact(const char* own_name, std::string_view text) : name(own_name), value(std::string(text)) {}

  const char* name;
  std::variant<double, std::string> value;
};

/// What the findings allow. A figure is reliable if they allow it and it passes its own test.
struct Verdict {
  bool elbo = true;
  bool other_bounds = true;
  bool evidence = true;
  bool bound_only = false;  ///< Whether a lower bound must stand in for the evidence.
  std::vector<Finding> findings{};
  std::vector<std::string> warnings{};  ///< The findings' messages.
};

/// The doubts that were raised about a result, in order.
class Findings {
 public:
  void add(const Doubt& doubt, std::vector<Fact> facts = {});
  void add(const Findings& more);
  /// Those about one model among several, whose name then opens each message.
  void add(const Findings& more, const std::string& subject);

  [[nodiscard]] bool has(Effect effect) const;
  [[nodiscard]] bool has(const Doubt& doubt) const;
  [[nodiscard]] Verdict judge() const;

 private:
  struct Raised {
    const Doubt* doubt;
    std::vector<Fact> facts;
    std::string subject{};
  };

  std::vector<Raised> raised_;
};

}  // namespace cuelbo::detail
