// cuelbo's C99 interface. docs/c-and-fortran.md lists each function's options and result keys.
//
// Arrays are copied unless a function says otherwise, and indices start at 0. A function that makes
// a handle stores it through its last argument, or stores null on failure. Handles may be destroyed
// in any order, and destroying null does nothing. A `capacity` is the number of doubles that the
// array before it can take.
#ifndef CUELBO_CUELBO_H
#define CUELBO_CUELBO_H

#include <stddef.h>
#include <stdint.h>

#include "cuelbo/export.hpp"

#ifdef __cplusplus
extern "C" {
#endif

/// Named settings. Wherever a function takes options, null stands for the defaults.
typedef struct cuelbo_options cuelbo_options;
/// A device's stream, threads and working memory. Use it from one thread at a time.
typedef struct cuelbo_context cuelbo_context;
/// Named columns of equal length.
typedef struct cuelbo_table cuelbo_table;
/// An immutable log joint density, log p(x, z), with its data.
typedef struct cuelbo_model cuelbo_model;
/// An immutable distribution q over a model's unknowns, with positive ones on the log scale.
typedef struct cuelbo_approximation cuelbo_approximation;
/// Repeats one kind of estimate without waiting for it.
typedef struct cuelbo_estimator cuelbo_estimator;
/// Immutable figures and texts, read by key.
typedef struct cuelbo_result cuelbo_result;

// ---- Failures ----

/// One of the values below. Later versions may add more, so treat all but CUELBO_OK as failure.
typedef int cuelbo_status;
enum {
  CUELBO_OK = 0,
  CUELBO_ERROR = 1,
  CUELBO_INPUT_ERROR = 2,      ///< The caller can mend it: a bad file, formula, value or option.
  CUELBO_CANCELLED = 3,        ///< The progress function returned a code other than 0.
  CUELBO_CALLBACK_FAILED = 4,  ///< A model's callback did.
  CUELBO_OUT_OF_MEMORY = 5     ///< On the host.
};

/// The cause of this thread's latest failure, valid until its next one. Never null.
CUELBO_API const char* cuelbo_last_error(void);
/// The code that a callback or progress function returned to cause that failure, and otherwise 0.
CUELBO_API int cuelbo_last_callback_code(void);

/// The library's version, as "MAJOR.MINOR.PATCH".
CUELBO_API const char* cuelbo_version(void);

// ---- Options ----
// The function that is given the options checks them, and refuses any that it does not have.

CUELBO_API cuelbo_status cuelbo_options_create(cuelbo_options** options);
CUELBO_API void cuelbo_options_destroy(cuelbo_options* options);

/// Sets a choice, or anything else that can be written as on the command line.
CUELBO_API cuelbo_status cuelbo_options_set_text(cuelbo_options* options, const char* name,
                                                 const char* text);
/// Sets a count, or a flag to 1 or 0.
CUELBO_API cuelbo_status cuelbo_options_set_integer(cuelbo_options* options, const char* name,
                                                    int64_t value);
CUELBO_API cuelbo_status cuelbo_options_set_number(cuelbo_options* options, const char* name,
                                                   double value);
CUELBO_API cuelbo_status cuelbo_options_set_numbers(cuelbo_options* options, const char* name,
                                                    const double* values, size_t count);
CUELBO_API cuelbo_status cuelbo_options_set_texts(cuelbo_options* options, const char* name,
                                                  const char* const* texts, size_t count);
CUELBO_API cuelbo_status cuelbo_options_set_approximation(cuelbo_options* options, const char* name,
                                                          const cuelbo_approximation* q);
CUELBO_API cuelbo_status cuelbo_options_set_table(cuelbo_options* options, const char* name,
                                                  const cuelbo_table* table);

/// Gives memory on the context's device, aligned to 64 bytes, or null if it cannot.
typedef void* (*cuelbo_allocate_function)(size_t bytes, void* user);
/// Called once the stream has finished with the memory.
typedef void (*cuelbo_release_function)(void* memory, size_t bytes, void* user);
/// Called on the calling thread, with the draws made for a task so far; `total` is 0 if it is not
/// known. Return 0 to go on.
typedef int (*cuelbo_progress_function)(const char* task, int64_t done, int64_t total, void* user);

/// These three are for a context. The cudaStream_t and `user` must outlive it and its estimators.
CUELBO_API cuelbo_status cuelbo_options_set_stream(cuelbo_options* options, void* stream);
CUELBO_API cuelbo_status cuelbo_options_set_allocator(cuelbo_options* options,
                                                      cuelbo_allocate_function allocate,
                                                      cuelbo_release_function release, void* user);
CUELBO_API cuelbo_status cuelbo_options_set_progress(cuelbo_options* options,
                                                     cuelbo_progress_function progress, void* user);

// ---- Results ----
// A key is a path such as "log_evidence.se". Through a list, it takes the value from every element,
// as "posterior.mean" does. Flags read as 1 or 0, and a figure that does not exist as NaN.
// Texts belong to the result and last as long as it does.

CUELBO_API void cuelbo_result_destroy(cuelbo_result* result);
/// How many values the key has.
CUELBO_API cuelbo_status cuelbo_result_count(const cuelbo_result* result, const char* key,
                                             size_t* count);
/// For a key that has exactly one value.
CUELBO_API cuelbo_status cuelbo_result_number(const cuelbo_result* result, const char* key,
                                              double* value);
CUELBO_API cuelbo_status cuelbo_result_numbers(const cuelbo_result* result, const char* key,
                                               double* values, size_t capacity);
CUELBO_API cuelbo_status cuelbo_result_text(const cuelbo_result* result, const char* key,
                                            size_t index, const char** text);
/// Every key, as one JSON object.
CUELBO_API cuelbo_status cuelbo_result_json(const cuelbo_result* result, const char** json);

// ---- Contexts ----

CUELBO_API cuelbo_status cuelbo_context_create(const cuelbo_options* options,
                                               cuelbo_context** context);
CUELBO_API void cuelbo_context_destroy(cuelbo_context* context);
CUELBO_API cuelbo_status cuelbo_context_describe(const cuelbo_context* context,
                                                 cuelbo_result** result);
/// The cudaStream_t that all its work goes on. Null on the CPU.
CUELBO_API cuelbo_status cuelbo_context_stream(const cuelbo_context* context, void** stream);

// ---- Tables ----

CUELBO_API cuelbo_status cuelbo_table_create(cuelbo_table** table);
/// Reads a UTF-8 file with a header row, separated by commas, semicolons, tabs or spaces, and
/// perhaps compressed by gzip.
CUELBO_API cuelbo_status cuelbo_table_read(const char* path, cuelbo_table** table);
/// The same in an encoding that iconv knows, such as "windows-1252" or "UTF-16".
CUELBO_API cuelbo_status cuelbo_table_read_encoded(const char* path, const char* encoding,
                                                   cuelbo_table** table);
CUELBO_API void cuelbo_table_destroy(cuelbo_table* table);
/// Appends a column. NaN marks a missing value.
CUELBO_API cuelbo_status cuelbo_table_add_numbers(cuelbo_table* table, const char* name,
                                                  const double* values, size_t rows);
/// The result's "levels" are the texts of a column, in the order that cuelbo_column numbers them.
CUELBO_API cuelbo_status cuelbo_table_levels(const cuelbo_table* table, const char* name,
                                             cuelbo_result** result);

// ---- Models ----

/// From a call such as "poisson(y ~ a * b)".
CUELBO_API cuelbo_status cuelbo_model_from_call(const cuelbo_table* table, const char* call,
                                                const cuelbo_options* options,
                                                cuelbo_model** model);
/// Makes `count` models to be compared: a row that is dropped for one is dropped for all.
CUELBO_API cuelbo_status cuelbo_models_from_calls(const cuelbo_table* table,
                                                  const char* const* calls, size_t count,
                                                  const cuelbo_options* options,
                                                  cuelbo_model** models);
/// A regression. `likelihood` is named as in a call, and `predictors` holds row after row, without
/// a column of ones.
CUELBO_API cuelbo_status cuelbo_model_from_arrays(const char* likelihood, const double* predictors,
                                                  const double* response, size_t rows,
                                                  size_t columns, const cuelbo_options* options,
                                                  cuelbo_model** model);

/// A batch of points for a callback, one draw after another, in the memory that the model asked
/// for. Only the library makes these, and later versions may add members at the end.
typedef struct cuelbo_draws {
  size_t count;
  size_t dim;
  const double* z;      ///< count x dim.
  double* log_density;  ///< Set each log p(x, z). Minus infinity is a weight of zero.
  double* gradient;     ///< count x dim: set it too, unless it is null.
  void* stream;         ///< For device memory, the cudaStream_t to enqueue on. Do not wait for it.
  /// For cuelbo_models_from_callback, the index of each draw's data set. Otherwise null.
  const int64_t* sets;
} cuelbo_draws;

/// Called on the thread that called the library. Return 0, or any other code to stop that call.
typedef int (*cuelbo_density_function)(const cuelbo_draws* draws, void* user);

/// A model of `dim` real unknowns. `user` must last as long as the model or its estimators are
/// used.
CUELBO_API cuelbo_status cuelbo_model_from_callback(cuelbo_density_function evaluate, void* user,
                                                    size_t dim, const cuelbo_options* options,
                                                    cuelbo_model** model);
/// A model for each of `count` data sets. A sweep of them puts many data sets' draws in each call
/// of `evaluate`. Each of `sets` gives one its own `name`, `observations` or `start`; any or all
/// may be null.
CUELBO_API cuelbo_status cuelbo_models_from_callback(cuelbo_density_function evaluate, void* user,
                                                     size_t dim, const cuelbo_options* options,
                                                     cuelbo_options* const* sets, size_t count,
                                                     cuelbo_model** models);

CUELBO_API void cuelbo_model_destroy(cuelbo_model* model);
CUELBO_API cuelbo_status cuelbo_model_describe(const cuelbo_model* model, cuelbo_result** result);
/// The numbers of unknowns and of values that a posterior reports. Either address may be null.
CUELBO_API cuelbo_status cuelbo_model_sizes(const cuelbo_model* model, size_t* dim,
                                            size_t* reported);
/// Maps `count` draws of q to the reported values. Both hold one draw after another.
CUELBO_API cuelbo_status cuelbo_model_constrain(const cuelbo_model* model, const double* draws,
                                                size_t count, double* values, size_t capacity);

/// Compares the gradient at z with finite differences. A wrong gradient is not a failure of this
/// call: read the result's "passed".
CUELBO_API cuelbo_status cuelbo_check_gradient(cuelbo_context* context, const cuelbo_model* model,
                                               const double* z, size_t dim,
                                               const cuelbo_options* options,
                                               cuelbo_result** result);

// ---- Traced models ----
// These follow cuelbo/traced.hpp. Values belong to their builder and end with it, so expressions
// nest and nothing in them is freed. A builder keeps its first failure: from then on, every call
// on it gives null or that status, with that message. So it is enough to check the build.

/// Records a model's unknowns and terms. Use it from one thread at a time.
typedef struct cuelbo_builder cuelbo_builder;
/// A number, a vector or a distribution, which may depend on the unknowns.
typedef struct cuelbo_value cuelbo_value;

CUELBO_API cuelbo_status cuelbo_builder_create(const char* name, cuelbo_builder** builder);
CUELBO_API void cuelbo_builder_destroy(cuelbo_builder* builder);
/// The model does not need the builder afterwards.
CUELBO_API cuelbo_status cuelbo_builder_build(cuelbo_builder* builder, cuelbo_model** model);

CUELBO_API cuelbo_value* cuelbo_number(cuelbo_builder* builder, double number);
/// The name is for messages.
CUELBO_API cuelbo_value* cuelbo_data(cuelbo_builder* builder, const char* name,
                                     const double* values, size_t count);
/// Text becomes the number of its level, from 0. Yes and true are always 1.
CUELBO_API cuelbo_value* cuelbo_column(cuelbo_builder* builder, const cuelbo_table* table,
                                       const char* name);

/// `kind` is "real", "positive", "simplex", "ordered" or "correlation_root".
CUELBO_API cuelbo_value* cuelbo_unknown(cuelbo_builder* builder, const char* kind, const char* name,
                                        size_t size);
/// An unknown that lies between two ends.
CUELBO_API cuelbo_value* cuelbo_interval(cuelbo_builder* builder, const char* name, double low,
                                         double high, size_t size);
/// Parameters that a fit optimises along with q. Unless `positive` is 0, they stay above 0.
CUELBO_API cuelbo_value* cuelbo_tuned(cuelbo_builder* builder, const char* name,
                                      const double* start, size_t size, int positive);

/// The operation or distribution of this name, such as "+", "exp" or "normal".
CUELBO_API cuelbo_value* cuelbo_apply(cuelbo_builder* builder, const char* name,
                                      cuelbo_value* const* arguments, size_t count);
#ifndef __cplusplus
/// cuelbo_apply, with one to eight arguments written out.
#define CUELBO_APPLY(builder, name, ...)                      \
  cuelbo_apply(builder, name, (cuelbo_value*[]){__VA_ARGS__}, \
               CUELBO_DETAIL_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0))
/// Counts them without repeating them, which would double the code at each level of nesting.
/// A ninth argument does not compile, because a pointer takes no sign.
#define CUELBO_DETAIL_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ((size_t)(+(ninth)))
#endif
/// The distribution of a regression's response, given its linear predictor and `count` other
/// parameters. `trials` may be null.
CUELBO_API cuelbo_value* cuelbo_likelihood(cuelbo_builder* builder, const char* name,
                                           cuelbo_value* predictor, cuelbo_value* const* extras,
                                           size_t count, cuelbo_value* trials);
/// The number of elements of a number or a vector.
CUELBO_API cuelbo_status cuelbo_value_size(cuelbo_builder* builder, cuelbo_value* value,
                                           size_t* size);

/// Replaces the `count` values of a state with the next ones. Return 0, or any other code to fail.
typedef int (*cuelbo_step_function)(cuelbo_value** state, size_t count, void* user);
/// A recurrence. `state` holds the `count` numbers of the start, and each becomes the vector of its
/// values before each step. `step` is called once, and sees a vector for each number too.
CUELBO_API cuelbo_status cuelbo_scan(cuelbo_builder* builder, cuelbo_value** state, size_t count,
                                     size_t steps, cuelbo_step_function step, void* user);

CUELBO_API cuelbo_status cuelbo_prior(cuelbo_builder* builder, cuelbo_value* x,
                                      cuelbo_value* distribution);
/// Adds any log density to the prior, summed over its elements.
CUELBO_API cuelbo_status cuelbo_prior_term(cuelbo_builder* builder, cuelbo_value* log_density);
CUELBO_API cuelbo_status cuelbo_observe(cuelbo_builder* builder, cuelbo_value* y,
                                        cuelbo_value* distribution);
/// One's own log density of each element of the data y. Unless `discrete` is 0, it is a mass.
CUELBO_API cuelbo_status cuelbo_observe_term(cuelbo_builder* builder, cuelbo_value* y,
                                             cuelbo_value* log_density, int discrete);
/// Adds a derived value to the posterior summary.
CUELBO_API cuelbo_status cuelbo_report(cuelbo_builder* builder, const char* name,
                                       cuelbo_value* value);

// ---- Approximations ----

CUELBO_API cuelbo_status cuelbo_approximation_mean_field(const double* mean, const double* sd,
                                                         size_t dim, cuelbo_approximation** q);
/// `cholesky` is dim x dim, row after row, with zeros above a positive diagonal.
CUELBO_API cuelbo_status cuelbo_approximation_full_rank(const double* mean, const double* cholesky,
                                                        size_t dim, cuelbo_approximation** q);
/// The nearest member of the named family. A `size` of 0 takes the family's default.
CUELBO_API cuelbo_status cuelbo_approximation_convert(const cuelbo_approximation* q,
                                                      const char* family, int size,
                                                      cuelbo_approximation** converted);
CUELBO_API cuelbo_status cuelbo_approximation_with_parameters(const cuelbo_approximation* q,
                                                              const double* parameters,
                                                              size_t count,
                                                              cuelbo_approximation** changed);
CUELBO_API void cuelbo_approximation_destroy(cuelbo_approximation* q);
CUELBO_API cuelbo_status cuelbo_approximation_describe(const cuelbo_approximation* q,
                                                       cuelbo_result** result);
/// The numbers of unknowns and of parameters. Either address may be null.
CUELBO_API cuelbo_status cuelbo_approximation_sizes(const cuelbo_approximation* q, size_t* dim,
                                                    size_t* parameters);
/// The unconstrained parameters, in the order that gradients use.
CUELBO_API cuelbo_status cuelbo_approximation_parameters(const cuelbo_approximation* q,
                                                         double* parameters, size_t capacity);
/// `count` draws, one after another.
CUELBO_API cuelbo_status cuelbo_approximation_draw(const cuelbo_approximation* q, size_t count,
                                                   uint64_t seed, double* draws, size_t capacity);
/// log q at each of `count` points.
CUELBO_API cuelbo_status cuelbo_approximation_log_density(const cuelbo_approximation* q,
                                                          const double* points, size_t count,
                                                          double* values, size_t capacity);

// ---- Estimates ----

/// Estimates a bound on the log evidence, in nats, and its uphill gradient in q's parameters.
CUELBO_API cuelbo_status cuelbo_estimate(cuelbo_context* context, const cuelbo_model* model,
                                         const cuelbo_approximation* q,
                                         const cuelbo_options* options, cuelbo_result** result);
/// Runs gradient estimators side by side, on the same draws.
CUELBO_API cuelbo_status cuelbo_variance(cuelbo_context* context, const cuelbo_model* model,
                                         const cuelbo_approximation* q,
                                         const cuelbo_options* options, cuelbo_result** result);
/// Reduces log p(x, z) - log q(z), at independent draws of q, to bounds and the evidence.
CUELBO_API cuelbo_status cuelbo_weights(cuelbo_context* context, const double* log_weights,
                                        size_t count, const cuelbo_options* options,
                                        cuelbo_result** result);

/// What an estimator writes to the device. This layout is fixed.
typedef struct cuelbo_device_estimate {
  double value;
  double standard_error;
  int64_t reliable;  ///< 1 or 0.
} cuelbo_device_estimate;

/// `like` fixes q's family and size. The estimator must outlive its work and any graph of it.
CUELBO_API cuelbo_status cuelbo_estimator_create(cuelbo_context* context, const cuelbo_model* model,
                                                 const cuelbo_approximation* like,
                                                 const cuelbo_options* options,
                                                 cuelbo_estimator** estimator);
CUELBO_API void cuelbo_estimator_destroy(cuelbo_estimator* estimator);
/// Puts an estimate at q, from fresh draws, on the context's stream. `estimate` and `gradient` are
/// in the memory of the context's device; `gradient` may be null if none was asked for.
CUELBO_API cuelbo_status cuelbo_estimator_enqueue(cuelbo_estimator* estimator,
                                                  const cuelbo_approximation* q,
                                                  cuelbo_device_estimate* estimate,
                                                  double* gradient, size_t capacity);

// ---- Fits ----

/// Optimises q, then estimates the evidence.
CUELBO_API cuelbo_status cuelbo_fit(cuelbo_context* context, const cuelbo_model* model,
                                    const cuelbo_options* options, cuelbo_result** fit);
CUELBO_API cuelbo_status cuelbo_fit_posterior(const cuelbo_result* fit, const char* name,
                                              double* mean, double* sd);
CUELBO_API cuelbo_status cuelbo_fit_approximation(const cuelbo_result* fit,
                                                  cuelbo_approximation** q);
CUELBO_API cuelbo_status cuelbo_fit_save(const cuelbo_result* fit, const char* path);
CUELBO_API cuelbo_status cuelbo_fit_load(const char* path, cuelbo_result** fit);

/// Draws of the posterior, of equal weight and in the units of the fit's "summary".
CUELBO_API cuelbo_status cuelbo_fit_draws(const cuelbo_result* fit, const cuelbo_options* options,
                                          cuelbo_result** draws);
/// The response's mean at each of the table's rows, with intervals for it and for a new
/// observation.
CUELBO_API cuelbo_status cuelbo_predict(cuelbo_context* context, const cuelbo_result* fit,
                                        const cuelbo_table* table, const cuelbo_options* options,
                                        cuelbo_result** predictions);

/// Says how strange each of the table's rows is to the fit of a vae.
CUELBO_API cuelbo_status cuelbo_score(cuelbo_context* context, const cuelbo_result* fit,
                                      const cuelbo_table* table, const cuelbo_options* options,
                                      cuelbo_result** scores);
/// The same for a file of any length, in bounded memory. The result keeps only the strangest rows,
/// and the option `csv` writes them all.
CUELBO_API cuelbo_status cuelbo_score_file(cuelbo_context* context, const cuelbo_result* fit,
                                           const char* path, const cuelbo_options* options,
                                           cuelbo_result** scores);

/// Fits and ranks models of the same observations. It changes none of them.
CUELBO_API cuelbo_status cuelbo_compare(cuelbo_context* context, cuelbo_model* const* models,
                                        size_t count, const cuelbo_options* options,
                                        cuelbo_result** comparison);
/// The fit of one of those models, with its rank and probability.
CUELBO_API cuelbo_status cuelbo_comparison_fit(const cuelbo_result* comparison, size_t index,
                                               cuelbo_result** fit);

// ---- Sweeps ----
// A model that fails is counted and named, and the sweep goes on. That includes one whose callback
// returns a code.

/// Every subset of a call's terms, or with the option `responses` or `by`, the call repeated.
CUELBO_API cuelbo_status cuelbo_sweep(cuelbo_context* context, const cuelbo_table* table,
                                      const char* call, const cuelbo_options* options,
                                      cuelbo_result** sweep);
CUELBO_API cuelbo_status cuelbo_sweep_calls(cuelbo_context* context, const cuelbo_table* table,
                                            const char* const* calls, size_t count,
                                            const cuelbo_options* options, cuelbo_result** sweep);
CUELBO_API cuelbo_status cuelbo_sweep_models(cuelbo_context* context, cuelbo_model* const* models,
                                             size_t count, const cuelbo_options* options,
                                             cuelbo_result** sweep);

/// Stores a new model, which the library then owns, and returns 0. Any other code fails that model.
/// It must give the same model each time for an index. It may be called from any thread, but one
/// call at a time.
typedef int (*cuelbo_build_function)(size_t index, cuelbo_model** model, void* user);

/// Sweeps `count` models, each built when it is needed and then dropped. `names` has one for each,
/// which becomes its "group". If it is null, the indices are used.
CUELBO_API cuelbo_status cuelbo_sweep_each(cuelbo_context* context, cuelbo_build_function build,
                                           void* user, const char* const* names, size_t count,
                                           const cuelbo_options* options, cuelbo_result** sweep);

/// Puts every process's `bytes` in `all`, in the order of their ranks, as MPI_Allgather does. It is
/// called on the calling thread. Return 0, or any other code to stop the sweep.
typedef int (*cuelbo_gather_function)(const void* own, int bytes, void* all, void* user);

/// Shares a sweep among `size` processes, which must all make the same call. Each gets the result.
CUELBO_API cuelbo_status cuelbo_options_set_cluster(cuelbo_options* options, int rank, int size,
                                                    cuelbo_gather_function gather, void* user);

#ifdef __cplusplus
}
#endif

#endif
