// What the front ends ask of the table of options: which there are, and what their values mean.
#pragma once

#include <map>

#include "core/option_table.hpp"

namespace cuelbo::schema {

using detail::FrontEnd;
using detail::Numeral;
using detail::Option;
using detail::OptionValue;
using detail::Scope;
using detail::Settings;
using detail::ValueKind;

/// Options as they were given, by their names in the table.
using GivenOptions = std::map<std::string, OptionValue, std::less<>>;

/// The steps of a command of the program or of Python.
CUELBO_API Scope scope_of(std::string_view command);

/// The options that a front end offers for these steps. Their members hold the defaults.
CUELBO_API std::vector<Option> offered_options(Scope scope, FrontEnd front_end);

/// Such as "--max-samples" for the program, and "max_samples" for Python.
CUELBO_API std::string spell(std::string_view name, FrontEnd front_end);

/// A line of help, with the choices and the default.
CUELBO_API std::string explain(const Option& option);

/// Refuses an option that these steps do not take, or a value of the wrong type or range.
CUELBO_API Settings read_settings(Scope scope, FrontEnd front_end, const GivenOptions& given);

}  // namespace cuelbo::schema
