// cuelbo._core, which only the package's own Python uses.
#include "runner.hpp"

namespace cuelbo::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const Error& error) {
    // A file's name need not be UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(nb::module_::import_("cuelbo._errors").attr(type).ptr(), message.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

void bind_contexts(nb::module_& module) {
  nb::class_<Runner>(module, "Context")
      .def(nb::init<nb::dict>())
      .def("release_memory", &Runner::release_memory)
      .def_prop_ro("device", [](const Runner& r) { return name(r.context().device()); })
      .def_prop_ro("precision", [](const Runner& r) { return name(r.context().precision()); })
      .def_prop_ro("stream", [](const Runner& r) {
        return reinterpret_cast<std::uintptr_t>(r.context().stream());
      });
  module.def("devices", [] { return to_python(json::describe(devices())); });
}

}  // namespace
}  // namespace cuelbo::python

NB_MODULE(_core, module) {
  using namespace cuelbo::python;
  // A callback's closure may hold its own model until the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = cuelbo::version();
  bind_options(module);
  bind_contexts(module);
  bind_tables(module);
  bind_models(module);
  bind_callbacks(module);
  bind_traced(module);
  bind_commands(module);
  bind_posterior(module);
}
