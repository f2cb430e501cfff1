#pragma once

#include "convert.hpp"

namespace cuelbo::python {

/// What a user's function raised, on its way through the library.
template <class Kind>
class Raised : public Kind {
 public:
  /// The message has no traceback, as a sweep shows it in a table.
  explicit Raised(const nb::python_error& error)
      : Kind(fmt::format("{}: {}", nb::str(error.type().attr("__name__")).c_str(),
                         nb::str(error.value()).c_str())) {}

  [[noreturn]] void raise() const { std::rethrow_exception(raised_); }

 private:
  std::exception_ptr raised_ = std::current_exception();
};

/// Runs a user's Python, from any thread of such work.
template <class Work>
auto run_locked(const Work& work) {
  const nb::gil_scoped_acquire locked;
  if (!locked) throw Cancelled("Python is shutting down");
  try {
    return work();
  } catch (const nb::python_error& error) {
    // A sweep must not blame a KeyboardInterrupt on a model.
    if (!error.matches(PyExc_Exception)) throw Raised<Cancelled>(error);
    throw Raised<std::runtime_error>(error);
  }
}

/// Runs work that leaves the interpreter free, and stops at Ctrl-C.
template <class Work>
auto run_unlocked(const Work& work) {
  std::exception_ptr raised;
  const InterruptCheck check([&raised] {
    const nb::gil_scoped_acquire locked;
    if (!locked) return false;
    if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
    return !raised;
  });
  try {
    const nb::gil_scoped_release unlocked;
    auto result = work();
    // The signal has been taken from Python, so it must not be lost if the work still ended.
    if (raised) throw Cancelled("interrupted");
    return result;
  } catch (const Raised<std::runtime_error>& error) {
    error.raise();
  } catch (const Raised<Cancelled>& stop) {
    stop.raise();
  } catch (const Cancelled&) {
    if (raised) std::rethrow_exception(raised);
    throw;
  }
}

}  // namespace cuelbo::python
