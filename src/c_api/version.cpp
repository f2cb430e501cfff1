#include "cuelbo/context.hpp"
#include "cuelbo/cuelbo.h"

std::string_view cuelbo::version() { return CUELBO_VERSION; }

const char* cuelbo_version() { return CUELBO_VERSION; }
