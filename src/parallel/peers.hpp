#pragma once

#include "base/records.hpp"
#include "parallel/collective.hpp"

namespace cuelbo::detail {

/// The processes that share a job. All make the same exchanges in the same order, within
/// `together`.
class Peers {
 public:
  explicit Peers(Cluster cluster) : cluster_(std::move(cluster)) {}

  [[nodiscard]] std::size_t rank() const { return to_size(cluster_.rank); }
  [[nodiscard]] bool leads() const { return cluster_.rank == 0; }

  /// If `job` throws in one process, it throws in the others at their next exchange, so that none
  /// is left waiting.
  void together(const std::function<void()>& job) {
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      if (all_stopped_) throw;
      failure = std::current_exception();
    }
    exchange([&] {
      if (failure) std::rethrow_exception(failure);
      return "";
    });
  }

  /// Each process's bytes, in the order of their ranks.
  std::vector<std::string> gather(std::string own) {
    return exchange([&] { return std::move(own); });
  }
  /// Every process's values, in the order of their ranks.
  template <class T>
  std::vector<T> join(const std::vector<T>& own) {
    std::vector<T> all;
    for (const std::string& bytes : gather(std::string(bytes_of<T>(own)))) {
      for (std::string_view rest = bytes; !rest.empty();) all.push_back(take<T>(rest));
    }
    return all;
  }
  /// Element by element. Give integers or OrderlessSums, whose totals do not depend on the shares.
  template <class T>
  std::vector<T> sum_each(const std::vector<T>& own) {
    std::vector<T> totals(own.size());
    for (const std::string& bytes : gather(std::string(bytes_of<T>(own)))) {
      std::string_view rest = bytes;
      for (T& total : totals) total += take<T>(rest);
    }
    return totals;
  }
  template <class T>
  T sum(const T& own) {
    return sum_each(std::vector{own})[0];
  }
  bool any(bool own) { return sum(own ? 1 : 0) > 0; }

 private:
  std::vector<std::string> exchange(const std::function<std::string()>& step) try {
    return collective(cluster_, step);
  } catch (...) {
    all_stopped_ = true;
    throw;
  }

  Cluster cluster_;
  bool all_stopped_ = false;
};

}  // namespace cuelbo::detail
