// What a target offers if its likelihood has a term for each row.
#pragma once

#include <functional>
#include <optional>

#include "base/linear_algebra.hpp"
#include "cuelbo/model.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// The rows in use, in the table's order.
struct ObservedRows {
  std::vector<double> response{};
  std::vector<double> trials{};       ///< Empty if there are none.
  std::vector<std::size_t> places{};  ///< Their positions in the table, unless they are all of it.
  std::vector<double> censored{};     ///< If any are: 1 where the response is only a lower limit.
  std::vector<double> weights{};      ///< How often each row counts, unless all count once.

  /// How often a row's figure counts in a sum over observations. A light row is left out whole.
  [[nodiscard]] double count_of(Index row) const {
    return weights.empty() ? 1 : std::max(weights[to_size(row)], 1.0);
  }
  /// Some of them, without their places.
  [[nodiscard]] ObservedRows pick(std::span<const Index> rows) const {
    ObservedRows some;
    for (const auto column : {&ObservedRows::response, &ObservedRows::trials,
                              &ObservedRows::censored, &ObservedRows::weights}) {
      if (!(this->*column).empty()) some.*column = flatten(as_vector(this->*column)(rows));
    }
    return some;
  }
  /// The same rows, with one observation fewer in this one.
  [[nodiscard]] ObservedRows less_one_of(Index row) const {
    ObservedRows less = *this;
    less.weights.resize(response.size(), 1);
    less.weights[to_size(row)] = count_of(row) - 1;
    return less;
  }
  /// As the user counts them, from 1.
  [[nodiscard]] Index number_of(Index row) const {
    return 1 + (places.empty() ? row : static_cast<Index>(places[to_size(row)]));
  }
};

/// It works on the host, and several threads may use it at once.
class Pointwise {
 public:
  /// Takes log p(y_row | a draw, the other rows) at each draw, for one observation of the row.
  using UseRow = std::function<void(Index row, const Vector& logs)>;

  [[nodiscard]] virtual const ObservedRows& observed() const = 0;
  /// How many terms it evaluates for each row and draw.
  [[nodiscard]] virtual double terms_per_row() const { return 1; }

  /// Each row is in one block.
  [[nodiscard]] virtual Index blocks() const {
    return kernels::ceil_div(size_of(observed().response), kBlockRows);
  }
  /// `unknowns` has a column for each draw.
  virtual void visit(Index block, const Matrix& unknowns, const UseRow& use) const = 0;

  /// The model with the same priors and one row fewer, if there is one.
  [[nodiscard]] virtual std::optional<Model> without_row(Index row) const = 0;

 protected:
  static constexpr Index kBlockRows = 16;

  ~Pointwise() = default;
  [[nodiscard]] kernels::Share rows_in(Index block) const {
    return kernels::share_of(block, kBlockRows, size_of(observed().response));
  }
};

}  // namespace cuelbo::detail
