#include "cuelbo/cuelbo.h"

const char* cuelbo_version() { return CUELBO_VERSION; }
