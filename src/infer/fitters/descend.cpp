#include "infer/fitters/descend.hpp"

#include <LBFGS.h>

#include <exception>

namespace cuelbo::detail {

void descend(const Loss& loss, Eigen::Index size, int iterations, double tolerance) {
  struct Interrupted : std::exception {};
  std::exception_ptr failure;  // kept apart, because LBFGS++ throws standard exceptions too
  const auto objective = [&](const Vector& x, Vector& gradient) {
    try {
      if (const std::optional<double> value = loss(x, gradient)) return *value;
    } catch (...) {
      failure = std::current_exception();
    }
    throw Interrupted{};
  };

  LBFGSpp::LBFGSParam<double> parameters;
  parameters.m = parameters.max_iterations = iterations;
  parameters.epsilon = tolerance;
  parameters.epsilon_rel = 0;
  parameters.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  parameters.max_linesearch = 20;
  Vector x = Vector::Zero(size);
  double minimum = 0;
  try {
    LBFGSpp::LBFGSSolver<double, LBFGSpp::LineSearchBacktracking>(parameters)
        .minimize(objective, x, minimum);
  } catch (const Interrupted&) {
    if (failure) std::rethrow_exception(failure);
  } catch (const std::runtime_error&) {  // the line search failed
    return;
  } catch (const std::logic_error&) {  // rounding spoiled the search direction
    return;
  }
}

}  // namespace cuelbo::detail
