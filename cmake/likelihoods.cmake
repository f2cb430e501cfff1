# Writes likelihood_files.hpp from the list of likelihoods, since a macro cannot include files.
block()
  set(list_file ${PROJECT_SOURCE_DIR}/include/cuelbo/likelihoods.def)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
  file(STRINGS ${list_file} lines REGEX "^CUELBO_LIKELIHOOD")
  set(line "^CUELBO_LIKELIHOOD\\((.+), (.+)\\)$")
  list(TRANSFORM lines REPLACE ${line} "#include \"likelihoods/\\1.hpp\"" OUTPUT_VARIABLE includes)
  list(TRANSFORM lines REPLACE ${line} "\\2" OUTPUT_VARIABLE types)
  list(JOIN includes "\n" includes)
  list(JOIN types ", " types)
  file(CONFIGURE OUTPUT generated/likelihood_files.hpp @ONLY CONTENT [[
#pragma once
@includes@
#define CUELBO_LIKELIHOOD_TYPES @types@
]])
endblock()
include_directories(${PROJECT_BINARY_DIR}/generated)
