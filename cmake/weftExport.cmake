# weft_add_export(NAME FILE [TARGET triple] [CPU cpu] [THREADS n] [DONATE i...] [INPUTS name...]
#                 [OUTPUTS name...])
#
# Adds the static library NAME, which weft-compile makes at build time from the stored function in
# FILE. What links it can include NAME.h, and does not link weft.
function(weft_add_export name file)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "TARGET;CPU;THREADS" "DONATE;INPUTS;OUTPUTS")
  if(DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "weft_add_export does not take ${given_UNPARSED_ARGUMENTS}")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT DEFINED given_TARGET)
    set(given_TARGET ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()
  set(flags "")
  foreach(option TARGET CPU THREADS DONATE INPUTS OUTPUTS)
    if(DEFINED given_${option})
      string(TOLOWER ${option} flag)
      list(JOIN given_${option} "," value)
      list(APPEND flags "--${flag}=${value}")
    endif()
  endforeach()
  cmake_path(ABSOLUTE_PATH file)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/weft-exports/${name}")
  add_custom_command(OUTPUT "${folder}/${name}.o" "${folder}/${name}.h"
    COMMAND $<TARGET_FILE:weft::compile> "${file}" --name ${name} --out "${folder}" ${flags}
    DEPENDS "${file}" weft::compile
    VERBATIM)
  add_library(${name} STATIC "${folder}/${name}.o" "${folder}/${name}.h")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  if(C IN_LIST languages)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  endif()
  target_include_directories(${name} INTERFACE "${folder}")
  target_link_libraries(${name} INTERFACE m)
endfunction()
