// Keyword arguments, which the library's table of options reads and describes.
#include "convert.hpp"

namespace cuelbo::python {
namespace {

/// What is of no use becomes a null pointer, which the option then refuses by name.
schema::OptionValue to_argument(nb::handle given) {
  const nb::object inner = nb::getattr(given, "_handle", nb::none());
  if (nb::isinstance<Approximation>(inner)) return nb::cast<Approximation>(inner);
  if (nb::isinstance<Table>(inner)) return nb::cast<Table>(inner);
  if (std::string text; nb::try_cast(given, text)) return text;
  if (std::filesystem::path path; nb::try_cast(given, path)) return path.string();
  if (HostArray array; nb::try_cast(given, array, /*convert=*/false) && array.ndim() == 1)
    return vector_of(array);
  if (nb::isinstance<nb::iterable>(given)) {
    const nb::list items(given);
    if (std::vector<std::string> texts; nb::try_cast(items, texts)) return texts;
    if (std::vector<double> numbers; nb::try_cast(items, numbers)) return numbers;
  } else if (PyIndex_Check(given.ptr()) != 0) {
    // A double would round a large seed.
    return schema::Numeral{nb::str(given).c_str()};
  } else if (double number = 0; nb::try_cast(given, number)) {
    return schema::Numeral{fmt::to_string(number)};
  }
  return static_cast<void*>(nullptr);
}

std::string type_hint(const detail::Member::Type& type) {
  using Kind = schema::ValueKind;
  if (type.kind == Kind::path) return "PathLike | None";
  if (type.kind == Kind::table) return "Data | None";
  if (type.kind == Kind::approximation) return "Approximation | None";
  if (type.kind == Kind::number) return type.is_list ? "ArrayLike" : "float";
  const char* item = type.kind == Kind::flag ? "bool" : (type.kind == Kind::count ? "int" : "str");
  if (type.is_list) return fmt::format("{0} | Sequence[{0}]", item);
  // Longer lists of choices grow, and their names have several spellings.
  if (type.choices.empty() || type.choices.size() > 3) return item;
  return fmt::format(R"(Literal["{}"])", fmt::join(type.choices, R"(", ")"));
}

nb::dict describe_options(std::string_view command) {
  nb::dict all;
  for (const schema::Option& option :
       schema::offered_options(schema::scope_of(command), schema::FrontEnd::python)) {
    all[nb::cast(option.name)] =
        nb::make_tuple(type_hint(*option.member.type), schema::explain(option), option.is_output);
  }
  return all;
}

}  // namespace

schema::Settings settings_of(Scope scope, const nb::dict& keywords) {
  schema::GivenOptions given;
  for (const auto& [name, value] : keywords) {
    if (!value.is_none()) given.emplace(nb::cast<std::string>(name), to_argument(value));
  }
  return schema::read_settings(scope, schema::FrontEnd::python, given);
}

void bind_options(nb::module_& module) { module.def("options", describe_options); }

}  // namespace cuelbo::python
