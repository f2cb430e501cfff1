// From C: fits a regression from a file, then a model of our own, as a callback and as a formula.
// It fails unless all the log evidences agree with the true ones.
#include <cuelbo/cuelbo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cuelbo_status status) {
  if (status == CUELBO_OK) return;
  fprintf(stderr, "error: %s\n", cuelbo_last_error());
  exit(EXIT_FAILURE);
}

static int evidence_agrees(const cuelbo_result* fit, double truth, double truth_error) {
  const char* name = NULL;
  double value = 0;
  double error = 0;
  check(cuelbo_result_text(fit, "model", 0, &name));
  check(cuelbo_result_number(fit, "log_evidence.value", &value));
  check(cuelbo_result_number(fit, "log_evidence.se", &error));
  printf("%s\n  log evidence %.4f +/- %.4f (true: %.4f)\n", name, value, error, truth);
  return error < 0.01 && fabs(value - truth) < 5 * hypot(error, truth_error);
}

static int fit_pima(cuelbo_context* context, const char* path) {
  cuelbo_table* table = NULL;
  cuelbo_model* model = NULL;
  cuelbo_result* fit = NULL;
  check(cuelbo_table_read(path, &table));
  check(cuelbo_model_from_call(table, "logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)",
                               NULL, &model));
  check(cuelbo_fit(context, model, NULL, &fit));

  // From data/reference_values.json.
  const int agrees = evidence_agrees(fit, -257.23261, 0.00014);
  double mean = 0;
  double sd = 0;
  check(cuelbo_fit_posterior(fit, "glu", &mean, &sd));
  printf("  glu %.2f +/- %.2f\n", mean, sd);

  cuelbo_result_destroy(fit);
  cuelbo_model_destroy(model);
  cuelbo_table_destroy(table);
  return agrees;
}

// A Poisson count whose rate has an Exponential(1) prior. The unknown is the log of the rate, so
// the density includes the Jacobian.
static int count_density(const cuelbo_draws* draws, void* user) {
  const double count = *(const double*)user;
  for (size_t s = 0; s < draws->count; ++s) {
    const double rate = exp(draws->z[s]);
    draws->log_density[s] = (count + 1) * draws->z[s] - 2 * rate - lgamma(count + 1);
    if (draws->gradient != NULL) draws->gradient[s] = count + 1 - 2 * rate;
  }
  return 0;
}

static int fit_count(cuelbo_context* context) {
  double count = 11;  // Made up.
  cuelbo_options* options = NULL;
  cuelbo_model* model = NULL;
  cuelbo_result* fit = NULL;
  check(cuelbo_options_create(&options));
  check(cuelbo_options_set_text(options, "name", "a made-up count"));
  check(cuelbo_options_set_text(options, "names", "log_rate"));
  check(cuelbo_model_from_callback(count_density, &count, 1, options, &model));
  check(cuelbo_fit(context, model, NULL, &fit));

  // With the rate integrated out, the count is geometric.
  const int agrees = evidence_agrees(fit, -(count + 1) * log(2), 0);

  cuelbo_result_destroy(fit);
  cuelbo_model_destroy(model);
  cuelbo_options_destroy(options);
  return agrees;
}

// The same model, traced: it needs neither the Jacobian nor the gradient. A builder keeps its first
// failure, so only the build is checked.
static int fit_traced_count(cuelbo_context* context) {
  const double count = 11;
  cuelbo_builder* b = NULL;
  cuelbo_model* model = NULL;
  cuelbo_result* fit = NULL;
  check(cuelbo_builder_create("the same count, traced", &b));
  cuelbo_value* rate = cuelbo_unknown(b, "positive", "rate", 1);
  cuelbo_prior(b, rate, CUELBO_APPLY(b, "gamma", cuelbo_number(b, 1), cuelbo_number(b, 1)));
  cuelbo_observe(b, cuelbo_data(b, "count", &count, 1),
                 CUELBO_APPLY(b, "poisson_log", CUELBO_APPLY(b, "log", rate)));
  check(cuelbo_builder_build(b, &model));
  cuelbo_builder_destroy(b);
  check(cuelbo_fit(context, model, NULL, &fit));

  const int agrees = evidence_agrees(fit, -(count + 1) * log(2), 0);

  cuelbo_result_destroy(fit);
  cuelbo_model_destroy(model);
  return agrees;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: fit_in_c PIMA_CSV\n");
    return EXIT_FAILURE;
  }
  printf("cuelbo %s\n", cuelbo_version());
  cuelbo_context* context = NULL;
  check(cuelbo_context_create(NULL, &context));
  const int pima_agrees = fit_pima(context, argv[1]);
  const int count_agrees = fit_count(context);
  const int traced_agrees = fit_traced_count(context);
  cuelbo_context_destroy(context);
  return pima_agrees && count_agrees && traced_agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}
