#pragma once

#include <cstdint>
#include <memory>

#include "backends/workspace.hpp"
#include "models/target.hpp"

namespace cuelbo::detail {

/// The most coordinates that Sobol draws can have.
inline constexpr Index kSobolDimensions = 3667;

/// What a Context owns.
class Session {
 public:
  explicit Session(std::unique_ptr<Backend> backend)
      : backend_(std::move(backend)), workspace_(*backend_), directions_memory_(*backend_) {}

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] Workspace& workspace() { return workspace_; }

  /// The model's data on the back end. It stays there until another model is used.
  Evaluator& evaluator(const Model& model);
  /// Sobol direction numbers for at least `rows` coordinates, on the back end.
  const std::uint32_t* sobol_directions(Index rows);

 private:
  std::unique_ptr<Backend> backend_;
  Workspace workspace_;
  std::shared_ptr<const Target> target_;
  std::unique_ptr<Evaluator> evaluator_;
  Workspace directions_memory_;
  const std::uint32_t* directions_ = nullptr;
  Index direction_rows_ = 0;
};

}  // namespace cuelbo::detail
