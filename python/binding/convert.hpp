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

#include "base/require.hpp"
#include "schema/result_json.hpp"

namespace cuelbo::python {

namespace nb = nanobind;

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

/// Keyword arguments. One that is absent or None leaves the library's default as it is.
class Options {
 public:
  explicit Options(nb::dict given) : given_(std::move(given)) {}

  template <class T>
  void read(const char* name, T& value) {
    const nb::object given = given_.attr("pop")(name, nb::none());
    if (given.is_none()) return;
    detail::for_option(name, [&] { convert(given, value); });
  }

  template <class T>
  std::optional<T> find(const char* name) {
    std::optional<T> value;
    read(name, value);
    return value;
  }

  /// Refuses any that has not been read.
  void finish(std::string_view what) const {
    if (given_.empty()) return;
    throw InputError(
        fmt::format("{} does not apply to {}", nb::str((*given_.begin()).first).c_str(), what));
  }

 private:
  template <class T>
  static void convert(nb::handle given, T& value) {
    if constexpr (std::is_enum_v<T>) {
      std::string text;
      convert(given, text);
      parse(text, value);
    } else {
      constexpr bool kCount = std::is_integral_v<T> && !std::is_same_v<T, bool>;
      // So that a count can be written as 1e6.
      const bool whole =
          kCount && nb::isinstance<nb::float_>(given) && nb::cast<bool>(given.attr("is_integer")());
      if (nb::try_cast(whole ? nb::int_(given) : nb::borrow(given), value)) return;
      throw InputError(fmt::format("{} is not {}", nb::repr(given).c_str(),
                                   kCount                        ? "a whole number in range"
                                   : std::is_same_v<T, bool>     ? "True or False"
                                   : std::is_floating_point_v<T> ? "a number"
                                                                 : "text"));
    }
  }

  template <class T>
  static void convert(nb::handle given, std::optional<T>& value) {
    convert(given, value.emplace());
  }

  /// One value stands for a list of one. Commas may separate choices, as on the command line.
  template <class T>
  static void convert(nb::handle given, std::vector<T>& values) {
    values.clear();
    if (std::is_enum_v<T> && nb::isinstance<nb::str>(given)) {
      for (const nb::handle each : given.attr("split")(","))
        convert(each.attr("strip")(), values.emplace_back());
      return;
    }
    if (nb::isinstance<nb::str>(given) || !nb::isinstance<nb::iterable>(given)) {
      convert(given, values.emplace_back());
      return;
    }
    for (const nb::handle each : given) convert(each, values.emplace_back());
  }

  nb::dict given_;
};

void bind_tables(nb::module_& module);
void bind_models(nb::module_& module);
void bind_callbacks(nb::module_& module);
void bind_traced(nb::module_& module);
void bind_commands(nb::module_& module);

}  // namespace cuelbo::python
