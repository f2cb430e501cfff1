#include "base/require.hpp"
#include "data/table_transfer.hpp"
#include "sweep/row_groups.hpp"
#include "unlocked.hpp"

namespace cuelbo::python {

void bind_tables(nb::module_& module) {
  using Texts = std::vector<std::string>;
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Table>(module, "Table")
      .def(nb::init<>())
      .def("add_numbers",
           [](Table& table, const std::string& name, const HostArray& values) {
             table.add_numbers(name, vector_of(values));
           })
      .def("add_text", [](Table& table, const std::string& name, const Texts& values,
                          const Texts& order) { table.add_text(name, values, order); })
      .def("add_fields", [](Table& table, const std::string& name,
                            const Texts& values) { table.add_fields(name, values); })
      .def("set_row_names",
           [](Table& table, const Texts& names) { table = detail::with_row_names(table, names); })
      .def("row_names", detail::row_names_of)
      .def_prop_ro("rows", &Table::rows)
      .def("names", &Table::column_names)
      .def("is_text", &Table::is_text)
      .def("text", &Table::text)
      .def("fields", detail::spelled_fields)
      .def("numbers",
           [](const Table& table, std::string_view name) { return to_numpy(table.numbers(name)); })
      .def("groups",
           [](const Table& table, const std::string& name) {
             const detail::RowGroups groups = detail::for_option(
                 "by", [&] { return detail::group_rows(table.data(), name, {}); });
             return nb::make_tuple(groups.names, groups.rows);
           })
      .def("write", write_table, Unlocked());
  module.def("read_table", [](const std::filesystem::path& path, const std::string& encoding) {
    return run_unlocked([&] { return read_table(path, {.encoding = encoding}); });
  });
}

}  // namespace cuelbo::python
