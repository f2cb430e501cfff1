#pragma once

#include "cuelbo/approximation.hpp"
#include "cuelbo/compare.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/error.hpp"
#include "cuelbo/estimate.hpp"
#include "cuelbo/fit.hpp"
#include "cuelbo/gap.hpp"
#include "cuelbo/model.hpp"
#include "cuelbo/names.hpp"
#include "cuelbo/table.hpp"
#include "cuelbo/variance.hpp"
