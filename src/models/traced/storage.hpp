#pragma once

#include <unordered_map>

#include "models/traced/node.hpp"

namespace cuelbo::detail {

/// The numbers and indices that a model's programs read.
struct Constants {
  std::vector<double> data{0, 1};  ///< So that 0 and 1 are at those places.
  std::vector<std::int32_t> indices{};
};

/// Decides which nodes are kept in value rows. All others are computed inside the loop that uses
/// them, so a likelihood's elements take no memory.
class Storage {
 public:
  /// Each term has a loop of its own. `output`, if given, is kept.
  Storage(const std::vector<const Node*>& terms, const Node* output, Index unknowns, Index inputs);

  [[nodiscard]] Index rows() const { return rows_; }
  /// The nodes that are computed and kept, with arguments before their users.
  [[nodiscard]] const std::vector<const Node*>& kept() const { return kept_; }
  [[nodiscard]] bool has_rows(const Node& node) const { return first_rows_.contains(&node); }
  [[nodiscard]] Index first_row(const Node& node) const { return first_rows_.at(&node); }
  /// Where a node's numbers, or a gather's indices, are among the constants.
  [[nodiscard]] Index offset(const Node& node) const { return offsets_.at(&node); }

  Constants constants;

 private:
  void place(const Node& node, bool keep, Index unknowns);

  Index rows_;
  std::vector<const Node*> kept_;
  std::unordered_map<const Node*, Index> first_rows_;
  std::unordered_map<const Node*, Index> offsets_;
};

}  // namespace cuelbo::detail
