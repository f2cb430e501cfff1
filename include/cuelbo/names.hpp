// The names that the command line and JSON use for each choice.
#pragma once

#include <string_view>

#include "cuelbo/sweep.hpp"

namespace cuelbo {

CUELBO_API std::string_view name(Device device);
CUELBO_API std::string_view name(Precision precision);
CUELBO_API std::string_view name(Memory memory);
CUELBO_API std::string_view name(Family family);
CUELBO_API std::string_view name(Bound::Kind kind);
CUELBO_API std::string_view name(Gradient gradient);
CUELBO_API std::string_view name(Sampling sampling);
CUELBO_API std::string_view name(Stop stop);
CUELBO_API std::string_view name(Meaning meaning);
CUELBO_API std::string_view name(Optimiser optimiser);
CUELBO_API std::string_view name(Likelihood likelihood);
CUELBO_API std::string_view name(ModelStatus status);
CUELBO_API std::string_view name(EvidenceKind kind);
CUELBO_API std::string_view name(Evidence::Method method);

/// Each sets `choice` from its name, in any letter case, or throws an InputError that lists them.
CUELBO_API void parse(std::string_view text, Device& choice);
CUELBO_API void parse(std::string_view text, Precision& choice);
CUELBO_API void parse(std::string_view text, Memory& choice);
CUELBO_API void parse(std::string_view text, Family& choice);
CUELBO_API void parse(std::string_view text, Bound::Kind& choice);
CUELBO_API void parse(std::string_view text, Gradient& choice);
CUELBO_API void parse(std::string_view text, Sampling& choice);
CUELBO_API void parse(std::string_view text, Optimiser& choice);
CUELBO_API void parse(std::string_view text, Evidence::Method& choice);
CUELBO_API void parse(std::string_view text, Likelihood& choice);
/// "uniform", "bernoulli:P", "beta-binomial" or "beta-binomial:A,B".
CUELBO_API void parse(std::string_view text, ModelPrior& choice);

}  // namespace cuelbo
