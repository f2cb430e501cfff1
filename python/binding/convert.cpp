#include "convert.hpp"

namespace cuelbo::python {

nb::object to_numpy(std::vector<double> values) {
  auto held = std::make_unique<std::vector<double>>(std::move(values));
  const nb::capsule owner(
      held.get(), [](void* own) noexcept { delete static_cast<std::vector<double>*>(own); });
  std::vector<double>& owned = *held.release();
  return nb::ndarray<nb::numpy, double>(owned.data(), {owned.size()}, owner).cast();
}

nb::object to_python(const json::Json& tree) {
  if (tree.is_object()) {
    nb::dict keys;
    for (const auto& [key, value] : tree.items()) keys[nb::cast(key)] = to_python(value);
    return keys;
  }
  if (tree.is_array()) {
    nb::list items;
    for (const json::Json& value : tree) items.append(to_python(value));
    return items;
  }
  if (tree.is_string()) return nb::cast(tree.get<std::string>());
  if (tree.is_boolean()) return nb::cast(tree.get<bool>());
  if (tree.is_number_integer()) return nb::cast(tree.get<std::int64_t>());
  return tree.is_null() ? nb::none() : nb::cast(tree.get<double>());
}

}  // namespace cuelbo::python
