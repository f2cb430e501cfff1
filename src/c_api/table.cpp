#include "c_api/handles.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_table_create(cuelbo_table** table) {
  return create(__func__, table, [] { return Table(); });
}

cuelbo_status cuelbo_table_read(const char* path, cuelbo_table** table) {
  return create(__func__, table, [&] { return read_table(non_null(path, "the path")); });
}

cuelbo_status cuelbo_table_read_encoded(const char* path, const char* encoding,
                                        cuelbo_table** table) {
  return create(__func__, table, [&] {
    const ReadOptions options{.encoding = non_null(encoding, "the encoding")};
    return read_table(non_null(path, "the path"), options);
  });
}

void cuelbo_table_destroy(cuelbo_table* table) { delete table; }

cuelbo_status cuelbo_table_add_numbers(cuelbo_table* table, const char* name, const double* values,
                                       size_t rows) {
  return guard(__func__, [&] {
    non_null(table, "the table")
        ->table.add_numbers(non_null(name, "the name"), copy_numbers(values, rows, "values"));
  });
}
