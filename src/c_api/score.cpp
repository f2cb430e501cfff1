#include "cuelbo/score.hpp"

#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_score(cuelbo_context* context, const cuelbo_result* fit,
                           const cuelbo_table* table, const cuelbo_options* options,
                           cuelbo_result** scores) {
  return create(__func__, scores, [&] {
    const ScoreOptions chosen = settings_of(Scope::score | Scope::rows, options).score;
    const Scores scored = score(unwrap(context), fit_of(fit), unwrap(table), chosen);
    Json json = describe(scored);
    json["table"] = describe(scored.table);
    return json;
  });
}

cuelbo_status cuelbo_score_file(cuelbo_context* context, const cuelbo_result* fit, const char* path,
                                const cuelbo_options* options, cuelbo_result** scores) {
  return create(__func__, scores, [&] {
    const ScoreOptions chosen =
        settings_of(Scope::score | Scope::rows | Scope::file, options).score;
    return describe(score_file(unwrap(context), fit_of(fit), non_null(path, "the path"), chosen));
  });
}
