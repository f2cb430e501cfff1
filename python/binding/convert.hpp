// Values as they pass between Python and the library.
#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cuelbo/cuelbo.hpp>

#include "schema/result_json.hpp"
#include "schema/settings.hpp"

namespace cuelbo::python {

namespace nb = nanobind;
using schema::Scope;

using HostArray = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
/// On the host or on a GPU.
using AnyArray = nb::ndarray<const double, nb::c_contig>;

template <class Array>
std::span<const double> span_of(const Array& array) {
  return {array.data(), array.size()};
}

inline std::vector<double> vector_of(const HostArray& array) {
  return {array.data(), array.data() + array.size()};
}

/// A NumPy array that takes the values over.
nb::object to_numpy(std::vector<double> values);
/// Dictionaries and lists, with infinities kept.
nb::object to_python(const json::Json& tree);

/// A keyword that is None leaves the library's default as it is.
schema::Settings settings_of(Scope scope, const nb::dict& keywords);

void bind_options(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_models(nb::module_& module);
void bind_callbacks(nb::module_& module);
void bind_traced(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_posterior(nb::module_& module);

}  // namespace cuelbo::python
