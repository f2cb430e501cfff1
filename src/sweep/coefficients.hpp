#pragma once

#include <map>

#include "sweep/order.hpp"

namespace cuelbo::detail {

/// The coefficients of some models, matched by name. Every process numbers them alike, as they
/// first appear in the order.
class Coefficients {
 public:
  /// Of the first `count` models of this process, and those that the others give. Nothing if they
  /// do not mean the same in all.
  static std::optional<Coefficients> of(const ScoredModels& scored, const Order& order,
                                        Index count);

  [[nodiscard]] std::size_t size() const { return columns_.size(); }
  [[nodiscard]] const std::string& name(std::size_t number) const { return names_[number]; }
  /// The number of each coefficient of one of this process's models. The next call replaces them.
  const std::vector<std::int32_t>& numbers_in(const Key& key);

 private:
  struct Column {
    Place first;            ///< The first model whose base has it,
    std::size_t index = 0;  ///< and where.
    double centre = 0;
    double scale = 1;
  };
  struct Base {
    Problem columns;  ///< Without its data.
    std::vector<std::int32_t> numbers;
  };

  // Each is false if what it is given does not match what came before.
  bool admit(Likelihood likelihood);
  bool admit(const std::string& name, const Column& column);
  bool admit(std::size_t base, const Problem& problem, const Place& first);
  bool agree(Peers& peers);

  std::vector<Likelihood> likelihood_;  ///< The first, if there is one.
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::map<std::string, std::int32_t> numbers_;
  std::unordered_map<std::size_t, Base> bases_;
  std::vector<std::int32_t> chosen_;
};

}  // namespace cuelbo::detail
