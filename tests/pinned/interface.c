// The C interface of version 1.0. Every later release must build and pass this as it is.
#include <cuelbo/cuelbo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition), __LINE__)
#define OK(call) CHECK((call) == CUELBO_OK)
// A function of any other type does not compile.
#define PIN(result, name, ...)                                \
  do {                                                        \
    result (*volatile function)(__VA_ARGS__) = cuelbo_##name; \
    CHECK(function != NULL);                                  \
  } while (0)

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed; the last error was: %s\n", line, cuelbo_last_error());
  exit(1);
}

static void name_everything(void) {
  PIN(const char*, last_error, void);
  PIN(int, last_callback_code, void);
  PIN(const char*, version, void);
  PIN(cuelbo_status, options_create, cuelbo_options**);
  PIN(void, options_destroy, cuelbo_options*);
  PIN(cuelbo_status, options_set_text, cuelbo_options*, const char*, const char*);
  PIN(cuelbo_status, options_set_integer, cuelbo_options*, const char*, int64_t);
  PIN(cuelbo_status, options_set_number, cuelbo_options*, const char*, double);
  PIN(cuelbo_status, options_set_numbers, cuelbo_options*, const char*, const double*, size_t);
  PIN(cuelbo_status, options_set_texts, cuelbo_options*, const char*, const char* const*, size_t);
  PIN(cuelbo_status, options_set_approximation, cuelbo_options*, const char*,
      const cuelbo_approximation*);
  PIN(cuelbo_status, options_set_table, cuelbo_options*, const char*, const cuelbo_table*);
  PIN(cuelbo_status, options_set_stream, cuelbo_options*, void*);
  PIN(cuelbo_status, options_set_allocator, cuelbo_options*, cuelbo_allocate_function,
      cuelbo_release_function, void*);
  PIN(cuelbo_status, options_set_progress, cuelbo_options*, cuelbo_progress_function, void*);
  PIN(void, result_destroy, cuelbo_result*);
  PIN(cuelbo_status, result_count, const cuelbo_result*, const char*, size_t*);
  PIN(cuelbo_status, result_number, const cuelbo_result*, const char*, double*);
  PIN(cuelbo_status, result_numbers, const cuelbo_result*, const char*, double*, size_t);
  PIN(cuelbo_status, result_text, const cuelbo_result*, const char*, size_t, const char**);
  PIN(cuelbo_status, result_json, const cuelbo_result*, const char**);
  PIN(cuelbo_status, context_create, const cuelbo_options*, cuelbo_context**);
  PIN(void, context_destroy, cuelbo_context*);
  PIN(cuelbo_status, context_describe, const cuelbo_context*, cuelbo_result**);
  PIN(cuelbo_status, context_stream, const cuelbo_context*, void**);
  PIN(cuelbo_status, table_create, cuelbo_table**);
  PIN(cuelbo_status, table_read, const char*, cuelbo_table**);
  PIN(cuelbo_status, table_read_encoded, const char*, const char*, cuelbo_table**);
  PIN(void, table_destroy, cuelbo_table*);
  PIN(cuelbo_status, table_add_numbers, cuelbo_table*, const char*, const double*, size_t);
  PIN(cuelbo_status, model_from_call, const cuelbo_table*, const char*, const cuelbo_options*,
      cuelbo_model**);
  PIN(cuelbo_status, models_from_calls, const cuelbo_table*, const char* const*, size_t,
      const cuelbo_options*, cuelbo_model**);
  PIN(cuelbo_status, model_from_arrays, const char*, const double*, const double*, size_t, size_t,
      const cuelbo_options*, cuelbo_model**);
  PIN(cuelbo_status, model_from_callback, cuelbo_density_function, void*, size_t,
      const cuelbo_options*, cuelbo_model**);
  PIN(void, model_destroy, cuelbo_model*);
  PIN(cuelbo_status, model_describe, const cuelbo_model*, cuelbo_result**);
  PIN(cuelbo_status, model_sizes, const cuelbo_model*, size_t*, size_t*);
  PIN(cuelbo_status, model_constrain, const cuelbo_model*, const double*, size_t, double*, size_t);
  PIN(cuelbo_status, check_gradient, cuelbo_context*, const cuelbo_model*, const double*, size_t,
      const cuelbo_options*, cuelbo_result**);
  PIN(cuelbo_status, approximation_mean_field, const double*, const double*, size_t,
      cuelbo_approximation**);
  PIN(cuelbo_status, approximation_full_rank, const double*, const double*, size_t,
      cuelbo_approximation**);
  PIN(cuelbo_status, approximation_convert, const cuelbo_approximation*, const char*, int,
      cuelbo_approximation**);
  PIN(cuelbo_status, approximation_with_parameters, const cuelbo_approximation*, const double*,
      size_t, cuelbo_approximation**);
  PIN(void, approximation_destroy, cuelbo_approximation*);
  PIN(cuelbo_status, approximation_describe, const cuelbo_approximation*, cuelbo_result**);
  PIN(cuelbo_status, approximation_sizes, const cuelbo_approximation*, size_t*, size_t*);
  PIN(cuelbo_status, approximation_parameters, const cuelbo_approximation*, double*, size_t);
  PIN(cuelbo_status, approximation_draw, const cuelbo_approximation*, size_t, uint64_t, double*,
      size_t);
  PIN(cuelbo_status, approximation_log_density, const cuelbo_approximation*, const double*, size_t,
      double*, size_t);
  PIN(cuelbo_status, estimate, cuelbo_context*, const cuelbo_model*, const cuelbo_approximation*,
      const cuelbo_options*, cuelbo_result**);
  PIN(cuelbo_status, variance, cuelbo_context*, const cuelbo_model*, const cuelbo_approximation*,
      const cuelbo_options*, cuelbo_result**);
  PIN(cuelbo_status, weights, cuelbo_context*, const double*, size_t, const cuelbo_options*,
      cuelbo_result**);
  PIN(cuelbo_status, estimator_create, cuelbo_context*, const cuelbo_model*,
      const cuelbo_approximation*, const cuelbo_options*, cuelbo_estimator**);
  PIN(void, estimator_destroy, cuelbo_estimator*);
  PIN(cuelbo_status, estimator_enqueue, cuelbo_estimator*, const cuelbo_approximation*,
      cuelbo_device_estimate*, double*, size_t);
  PIN(cuelbo_status, fit, cuelbo_context*, const cuelbo_model*, const cuelbo_options*,
      cuelbo_result**);
  PIN(cuelbo_status, fit_posterior, const cuelbo_result*, const char*, double*, double*);
  PIN(cuelbo_status, fit_approximation, const cuelbo_result*, cuelbo_approximation**);
  PIN(cuelbo_status, fit_save, const cuelbo_result*, const char*);
  PIN(cuelbo_status, fit_load, const char*, cuelbo_result**);
  PIN(cuelbo_status, compare, cuelbo_context*, cuelbo_model* const*, size_t, const cuelbo_options*,
      cuelbo_result**);
  PIN(cuelbo_status, comparison_fit, const cuelbo_result*, size_t, cuelbo_result**);
  CHECK(CUELBO_OK == 0 && CUELBO_ERROR == 1 && CUELBO_INPUT_ERROR == 2 && CUELBO_CANCELLED == 3 &&
        CUELBO_CALLBACK_FAILED == 4 && CUELBO_OUT_OF_MEMORY == 5);
  CHECK(sizeof(cuelbo_device_estimate) == 24 && offsetof(cuelbo_device_estimate, reliable) == 16);
  CHECK(offsetof(cuelbo_draws, z) == 16 && offsetof(cuelbo_draws, stream) == 40);
}

static double number(const cuelbo_result* result, const char* key) {
  double value = NAN;
  OK(cuelbo_result_number(result, key, &value));
  return value;
}

/// From names and values in turn, and then NULL.
static cuelbo_options* options_of(const char* const* words) {
  cuelbo_options* options = NULL;
  OK(cuelbo_options_create(&options));
  for (; *words != NULL; words += 2) OK(cuelbo_options_set_text(options, words[0], words[1]));
  return options;
}

int main(int argc, char** argv) {
  const char* const where[] = {"device", "cpu", "precision", "f64", "threads", "1", NULL};
  const char* const fitting[] = {
      "family",   "fullrank",     "seed", "1",           "optimiser", "lbfgs",          "k",
      "8",        "target-error", "0.01", "max_samples", "65536",     "max-iterations", "500",
      "coverage", "0.9",          NULL};
  const char* const estimating[] = {"bound",    "renyi",      "alpha", "0.2",     "k",
                                    "8",        "gradient",   "dreg",  "samples", "4096",
                                    "sampling", "antithetic", "seed",  "2",       NULL};
  cuelbo_options* options[] = {options_of(where), options_of(fitting), options_of(estimating)};
  cuelbo_context* context = NULL;
  cuelbo_table* table = NULL;
  cuelbo_model* model = NULL;
  cuelbo_approximation* q = NULL;
  cuelbo_result* fit = NULL;
  cuelbo_result* estimate = NULL;
  const char* text = NULL;
  size_t count = 0;

  name_everything();
  CHECK(argc == 2);
  OK(cuelbo_context_create(options[0], &context));
  OK(cuelbo_table_read(argv[1], &table));
  CHECK(cuelbo_model_from_call(table, "logistic(type ~ gul)", NULL, &model) == CUELBO_INPUT_ERROR);
  OK(cuelbo_model_from_call(table, "logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)", NULL,
                            &model));
  OK(cuelbo_fit(context, model, options[1], &fit));
  CHECK(fabs(number(fit, "log_evidence.value") + 257.23261) < 5 * number(fit, "log_evidence.se"));
  CHECK(number(fit, "log_evidence.reliable") == 1 && number(fit, "iw_bound.k") == 8);
  OK(cuelbo_result_text(fit, "posterior.name", 2, &text));
  CHECK(strcmp(text, "glu") == 0);
  OK(cuelbo_fit_approximation(fit, &q));
  OK(cuelbo_estimate(context, model, q, options[2], &estimate));
  CHECK(fabs(number(estimate, "bound.value") + 257.23261) < 0.02);
  OK(cuelbo_result_count(estimate, "gradient", &count));
  CHECK(count == 20);

  cuelbo_result_destroy(estimate);
  cuelbo_result_destroy(fit);
  cuelbo_approximation_destroy(q);
  cuelbo_model_destroy(model);
  cuelbo_table_destroy(table);
  cuelbo_context_destroy(context);
  for (size_t i = 0; i < 3; ++i) cuelbo_options_destroy(options[i]);
  return 0;
}
