#include "c_api/handles.hpp"
#include "c_api/options.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_context_create(const cuelbo_options* options, cuelbo_context** context) {
  return create(__func__, context, [&] {
    return std::make_shared<Context>(settings_of(Scope::context, options).context);
  });
}

void cuelbo_context_destroy(cuelbo_context* context) { delete context; }

cuelbo_status cuelbo_context_stream(const cuelbo_context* context, void** stream) {
  return guard(__func__, [&] { *non_null(stream, "stream") = unwrap(context).stream(); });
}
