#include "c_api/handles.hpp"
#include "cuelbo/names.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_approximation_mean_field(const double* mean, const double* sd, size_t dim,
                                              cuelbo_approximation** q) {
  return create(__func__, q, [&] {
    return Approximation::mean_field(array(mean, dim, "mean"), array(sd, dim, "sd"));
  });
}

cuelbo_status cuelbo_approximation_full_rank(const double* mean, const double* cholesky, size_t dim,
                                             cuelbo_approximation** q) {
  return create(__func__, q, [&] {
    return Approximation::full_rank(array(mean, dim, "mean"),
                                    array(cholesky, dim, dim, "cholesky"));
  });
}

cuelbo_status cuelbo_approximation_convert(const cuelbo_approximation* q, const char* family,
                                           int size, cuelbo_approximation** converted) {
  return create(__func__, converted, [&] {
    Family chosen{};
    parse(non_null(family, "the family"), chosen);
    return unwrap(q).convert(chosen, size);
  });
}

cuelbo_status cuelbo_approximation_with_parameters(const cuelbo_approximation* q,
                                                   const double* parameters, size_t count,
                                                   cuelbo_approximation** changed) {
  return create(__func__, changed, [&] {
    return unwrap(q).with_parameters(copy_numbers(parameters, count, "parameters"));
  });
}

void cuelbo_approximation_destroy(cuelbo_approximation* q) { delete q; }

cuelbo_status cuelbo_approximation_sizes(const cuelbo_approximation* q, size_t* dim,
                                         size_t* parameters) {
  return guard(__func__, [&] {
    const Approximation& measured = unwrap(q);
    if (dim != nullptr) *dim = measured.dim();
    if (parameters != nullptr) *parameters = measured.parameters().size();
  });
}

cuelbo_status cuelbo_approximation_parameters(const cuelbo_approximation* q, double* parameters,
                                              size_t capacity) {
  return guard(__func__,
               [&] { copy_out(unwrap(q).parameters(), parameters, capacity, "parameters"); });
}

cuelbo_status cuelbo_approximation_draw(const cuelbo_approximation* q, size_t count, uint64_t seed,
                                        double* draws, size_t capacity) {
  return guard(__func__, [&] {
    // Before drawing, so that a mistaken count costs neither time nor memory.
    require_capacity(capacity, length(count, unwrap(q).dim(), "draws"), "draws");
    copy_out(unwrap(q).draw(count, seed), draws, capacity, "draws");
  });
}

cuelbo_status cuelbo_approximation_log_density(const cuelbo_approximation* q, const double* points,
                                               size_t count, double* values, size_t capacity) {
  return guard(__func__, [&] {
    const auto all = array(points, count, unwrap(q).dim(), "points");
    copy_out(unwrap(q).log_density(all), values, capacity, "values");
  });
}
