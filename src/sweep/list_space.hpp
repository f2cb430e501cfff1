#pragma once

#include <map>

#include "base/require.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

/// A space in which every model has a base of its own.
class ListSpace : public Space {
 public:
  [[nodiscard]] Index first_key_count() const override { return size_of(keys_); }
  void visit_first_keys(std::span<const Index> numbers, const KeyVisitor& visit) const override {
    for (const Index number : numbers) visit(keys_[to_size(number)]);
  }

 protected:
  [[nodiscard]] const std::vector<Key>& first_keys() const { return keys_; }

  void number_models(std::size_t count) {
    require_between<Index>("the number of models", static_cast<Index>(count), 1, kMostSweptModels);
    possible = static_cast<double>(count);
    keys_.resize(count);
    for (std::size_t base = 0; base < count; ++base) keys_[base].base = base;
  }

  /// Call it for each model in turn. Past the most that a Key holds, no model has terms.
  void set_terms(std::size_t base, const std::vector<std::string>& labels) {
    for (const std::string& label : labels) {
      const auto [entry, is_new] = numbers_.try_emplace(label, numbers_.size());
      if (numbers_.size() > TermBits::kMost) break;
      if (is_new) terms.push_back(label);
      keys_[base].terms.add(entry->second);
    }
    if (numbers_.size() <= TermBits::kMost || terms.empty()) return;
    terms.clear();
    for (Key& key : keys_) key.terms = {};
    findings.add(doubt::kTermsNotListed, {{"most", TermBits::kMost}});
  }

 private:
  std::vector<Key> keys_;
  std::map<std::string, std::size_t> numbers_;
};

}  // namespace cuelbo::detail
