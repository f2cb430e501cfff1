# Writes the module cuelbo_traced. Each function of traced.hpp that takes only values becomes a
# Fortran function, which applies it by name. The rest is in fortran/traced.

# These append to their caller's GENERICS and FUNCTIONS.
macro(fortran_generic generic)
  string(APPEND GENERICS "\n  public :: ${generic}\n  interface ${generic}\n")
  foreach(specific ${ARGN})
    string(APPEND GENERICS "    module procedure ${specific}\n")
  endforeach()
  string(APPEND GENERICS "  end interface\n")
endmacro()

macro(fortran_function type specific arguments declarations expression)
  string(APPEND FUNCTIONS "\n  type(cuelbo_${type}) function ${specific}(${arguments}) result(made)\n"
         "    ${declarations}\n    made = ${expression}\n  end function\n")
endmacro()

# At least one side must be a value, or the generic would take over Fortran's own arithmetic.
macro(fortran_binary generic name)
  set(specifics)
  foreach(left "type(cuelbo_value)" "real(c_double)" "real(c_float)" "integer(c_int32_t)" "integer(c_int64_t)")
    set(right "type(cuelbo_value)")
    if(left STREQUAL right)
      set(right "class(*)")
    endif()
    list(LENGTH specifics number)
    list(APPEND specifics traced_${name}_${number})
    fortran_function(value traced_${name}_${number} "a, b"
                     "${left}, intent(in) :: a\n    ${right}, intent(in) :: b"
                     "apply('${name}', [operand_of(a), operand_of(b)])")
  endforeach()
  fortran_generic("${generic}" ${specifics})
endmacro()

function(fortran_traced_module out root)
  set(symbols + - * / ** < > <= >=)
  set(names add subtract multiply divide pow less greater at_most at_least)
  foreach(symbol name IN ZIP_LISTS symbols names)
    fortran_binary("operator(${symbol})" ${name})
  endforeach()

  fortran_read_header(header ${root}/include/cuelbo/traced.hpp)
  string(REPLACE "const Value& " "@" header "${header}")
  string(REGEX MATCHALL "CUELBO_API [A-Za-z]+ [a-z0-9_]+\\((@[a-z_]+(, )?)+\\)" functions "${header}")
  foreach(function ${functions})
    string(REGEX MATCH "^CUELBO_API (.+) (.+)\\((.+)\\)$" _ "${function}")
    set(returned ${CMAKE_MATCH_1})
    set(name ${CMAKE_MATCH_2})
    set(marked "${CMAKE_MATCH_3}")
    string(REPLACE "@" "" arguments "${marked}")
    string(REGEX REPLACE "@([a-z_]+)" "operand_of(\\1)" operands "${marked}")
    if(returned STREQUAL "Distribution")
      fortran_generic(${name} traced_${name})
      fortran_function(distribution traced_${name} "${arguments}" "class(*), intent(in) :: ${arguments}"
                       "recipe_for('${name}', &\n        [${operands}])")
    elseif(NOT arguments MATCHES ",")
      string(REPLACE lgamma log_gamma generic ${name})  # as Fortran spells it
      fortran_generic(${generic} traced_${name})
      fortran_function(value traced_${name} "${arguments}" "type(cuelbo_value), intent(in) :: ${arguments}"
                       "apply('${name}', [${operands}])")
    elseif(arguments STREQUAL "a, b")
      fortran_binary(${name} ${name})
    endif()
  endforeach()

  fortran_procedures(PROCEDURES ${root}/fortran/traced)
  fortran_read(text ${root}/fortran/cuelbo_traced.f90.in)
  string(CONFIGURE "${text}" text @ONLY)
  set(${out} "${text}" PARENT_SCOPE)
endfunction()
