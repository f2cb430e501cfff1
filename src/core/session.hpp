#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "core/target.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// The most coordinates that Sobol draws can have.
inline constexpr Index kSobolDimensions = 3667;

/// A back end with its working memory, the last model's data, and whoever hears of progress.
class Session {
 public:
  explicit Session(std::shared_ptr<Backend> backend,
                   std::function<bool(const Progress&)> progress = {})
      : backend_(std::move(backend)),
        workspace_(*backend_),
        directions_memory_(*backend_),
        listener_(std::move(progress)) {}

  /// A session on the same back end, with working memory and a model of its own.
  [[nodiscard]] std::unique_ptr<Session> sibling() const {
    return std::make_unique<Session>(backend_);
  }

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] Workspace& workspace() { return workspace_; }

  /// The model's data on the back end. It stays there until another model is used.
  Evaluator& evaluator(const Model& model);
  [[nodiscard]] bool has_model() const { return evaluator_ != nullptr; }
  /// Sobol direction numbers for at least `rows` coordinates, on the back end.
  const std::uint32_t* sobol_directions(Index rows);

  /// Names the work that follows. `total` is its draws, or 0 if they are not known.
  void begin(std::string_view task, Index total = 0) { progress_ = {task, 0, total}; }
  /// Tells the user of more draws, and throws Cancelled if asked to.
  void advance(Index draws);

  /// Counts the evaluations from here on, and sets how many there may be and for how long.
  void limit(std::optional<Index> evaluations, std::optional<double> seconds);
  [[nodiscard]] Index evaluations() const { return evaluations_; }
  /// How many more the limits allow, at the pace so far.
  [[nodiscard]] Index affordable() const;

  /// Held while a user's code may run, which must not start other work in this session.
  class Busy {
   public:
    explicit Busy(Session& session) : flag_(session.busy_) { flag_ = true; }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { flag_ = false; }

   private:
    bool& flag_;
  };
  [[nodiscard]] bool busy() const { return busy_; }

 private:
  std::shared_ptr<Backend> backend_;
  Workspace workspace_;
  std::shared_ptr<const Target> target_;
  std::unique_ptr<Evaluator> evaluator_;
  Workspace directions_memory_;
  const std::uint32_t* directions_ = nullptr;
  Index direction_rows_ = 0;
  std::function<bool(const Progress&)> listener_;
  Progress progress_;
  Index evaluations_ = 0;
  std::optional<Index> most_evaluations_;
  std::optional<double> most_seconds_;
  std::chrono::steady_clock::time_point started_;
  bool busy_ = false;
};

}  // namespace cuelbo::detail
