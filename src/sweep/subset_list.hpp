#pragma once

#include <optional>

#include "runtime/workspace.hpp"
#include "sweep/key.hpp"

namespace cuelbo::detail {

/// The ways to choose at most `most` of `things`.
double count_subsets(std::size_t things, std::size_t most);

/// The sets that add up to `room` terms to the forced ones, each term with the earlier ones that it
/// needs. They are numbered in dictionary order, and not stored.
class SubsetList {
 public:
  SubsetList() = default;
  /// It stops counting once it is past `most`.
  SubsetList(std::vector<TermBits> needs, const TermBits& forced, std::size_t room, Index most);

  [[nodiscard]] Index count() const { return count_; }
  /// With the sets numbered from `first`, visits those at the front of `numbers`, and removes them
  /// from there. The numbers ascend.
  void visit(Index first, std::span<const Index>& numbers,
             const std::function<void(const TermBits&)>& use) const;

 private:
  /// A set, and those that add up to `room` terms to it from `first` on.
  struct Branch {
    TermBits chosen;
    std::size_t first = 0;
    std::size_t room = 0;
  };

  [[nodiscard]] bool may_add(const Branch& branch, std::size_t term) const;
  /// How many sets it has, if that is known without a walk.
  [[nodiscard]] std::optional<double> count_in(const Branch& branch) const;
  /// Goes into each branch for which `enter` is true.
  template <class F>
  void walk(const Branch& branch, const F& enter) const;

  std::vector<TermBits> needs_;
  Branch root_;
  std::size_t first_unneeded_ = 0;  ///< From here on, adding a term allows no other.
  Index count_ = 0;
};

}  // namespace cuelbo::detail
