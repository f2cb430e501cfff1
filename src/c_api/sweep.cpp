#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"
#include "schema/commands.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

cuelbo_result swept(const Sweep& sweep) {
  schema::require_a_fitted_model(sweep);
  return cuelbo_result(describe(sweep));
}

/// The caller's function takes equal lengths, so the lengths go first, and then padded messages.
Cluster cluster_of(int rank, int size, cuelbo_gather_function gather, void* user) {
  const auto exchange = [=](const void* own, std::uint64_t bytes, void* all) {
    if (const int code = gather(own, static_cast<int>(bytes), all, user))
      throw StoppedByCaller(CUELBO_CALLBACK_FAILED, code);
  };
  return {rank, size, [exchange, size](std::string own) {
            const std::uint64_t length = own.size();
            std::vector<std::uint64_t> lengths(static_cast<std::size_t>(size));
            exchange(&length, sizeof length, lengths.data());
            const std::uint64_t longest = std::ranges::max(lengths);
            if (longest > std::numeric_limits<int>::max())
              throw Error("a cluster cannot exchange more than 2 GiB at once");
            own.resize(longest);
            std::string all(longest * lengths.size(), '\0');
            if (longest > 0) exchange(own.data(), longest, all.data());
            std::vector<std::string> parts(lengths.size());
            for (std::size_t i = 0; i < parts.size(); ++i)
              parts[i] = all.substr(i * longest, lengths[i]);
            return parts;
          }};
}

Model built_by(cuelbo_build_function build, void* user, size_t index) {
  const std::uint64_t failures = failure_count();
  cuelbo_model* stored = nullptr;
  const int code = build(index, &stored, user);
  const std::unique_ptr<cuelbo_model> made(stored);
  if (code == 0 && made) return made->model;
  // Its own call of the library says more than its code does.
  if (failure_count() != failures) throw InputError(cuelbo_last_error());
  throw InputError(code == 0 ? "the build function gave no model"
                             : fmt::format("the build function returned {}", code));
}

}  // namespace

cuelbo_status cuelbo_options_set_cluster(cuelbo_options* options, int rank, int size,
                                         cuelbo_gather_function gather, void* user) {
  return guard(__func__, [&] {
    if (rank < 0 || rank >= size)
      throw InputError(fmt::format("a cluster of {} processes has no rank {}", size, rank));
    non_null(options, "the options handle")->cluster =
        cluster_of(rank, size, non_null(gather, "the gather function"), user);
  });
}

cuelbo_status cuelbo_sweep(cuelbo_context* context, const cuelbo_table* table, const char* call,
                           const cuelbo_options* options, cuelbo_result** sweep) {
  return create(__func__, sweep, [&] {
    const Scope scope = Scope::rows | Scope::sweep | Scope::subsets | Scope::repeats;
    return swept(schema::sweep_call(unwrap(context), unwrap(table), non_null(call, "the call"),
                                    settings_of(scope, options)));
  });
}

cuelbo_status cuelbo_sweep_calls(cuelbo_context* context, const cuelbo_table* table,
                                 const char* const* calls, size_t count,
                                 const cuelbo_options* options, cuelbo_result** sweep) {
  return create(__func__, sweep, [&] {
    return swept(sweep_calls(unwrap(context), unwrap(table), copy_texts(calls, count, "calls"),
                             settings_of(Scope::rows | Scope::sweep, options).sweep));
  });
}

cuelbo_status cuelbo_sweep_models(cuelbo_context* context, cuelbo_model* const* models,
                                  size_t count, const cuelbo_options* options,
                                  cuelbo_result** sweep) {
  return create(__func__, sweep, [&] {
    return swept(cuelbo::sweep(unwrap(context), unwrap(models, count),
                               settings_of(Scope::sweep, options).sweep));
  });
}

cuelbo_status cuelbo_sweep_each(cuelbo_context* context, cuelbo_build_function build, void* user,
                                const char* const* names, size_t count,
                                const cuelbo_options* options, cuelbo_result** sweep) {
  return create(__func__, sweep, [&] {
    non_null(build, "the build function");
    ModelSeries series{count, [=](size_t index) { return built_by(build, user, index); }};
    if (names != nullptr) series.names = copy_texts(names, count, "names");
    return swept(sweep_each(unwrap(context), series, settings_of(Scope::sweep, options).sweep));
  });
}
