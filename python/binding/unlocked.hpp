#pragma once

#include "convert.hpp"

namespace cuelbo::python {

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
  } catch (const Cancelled&) {
    if (raised) std::rethrow_exception(raised);
    throw;
  }
}

}  // namespace cuelbo::python
