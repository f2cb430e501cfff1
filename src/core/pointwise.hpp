// What a target offers if its likelihood has a term for each row.
#pragma once

#include <functional>
#include <optional>

#include "base/linear_algebra.hpp"
#include "cuelbo/model.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

/// The rows in use, in the table's order.
struct ObservedRows {
  std::vector<double> response{};
  std::vector<double> trials{};       ///< Empty if there are none.
  std::vector<std::size_t> places{};  ///< Their positions in the table, unless they are all of it.

  /// As the user counts them, from 1.
  [[nodiscard]] Index number_of(Index row) const {
    return 1 + (places.empty() ? row : static_cast<Index>(places[to_size(row)]));
  }
};

/// It works on the host, and several threads may use it at once.
class Pointwise {
 public:
  /// Takes log p(y_row | a draw, the other rows) at each draw.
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
