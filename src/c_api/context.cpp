#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_context_create(const cuelbo_options* options, cuelbo_context** context) {
  return create(__func__, context, [&] {
    ContextOptions chosen;
    OptionReader reader(options);
    reader.read("device", chosen.device);
    reader.read("precision", chosen.precision);
    reader.read("threads", chosen.threads);
    reader.read("gpu", chosen.gpu);
    reader.read("stream", chosen.stream);
    reader.read("allocator", chosen.allocator);
    reader.read("progress", chosen.progress);
    reader.finish();
    return std::make_shared<Context>(chosen);
  });
}

void cuelbo_context_destroy(cuelbo_context* context) { delete context; }

cuelbo_status cuelbo_context_stream(const cuelbo_context* context, void** stream) {
  return guard(__func__, [&] { *non_null(stream, "stream") = unwrap(context).stream(); });
}
