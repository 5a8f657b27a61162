# Ordinary C++ that would be silently wrong must not compile, and the first error must say why.
set(includes "$<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>")
add_test(NAME mistakes/do_not_compile
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compile_test.sh ${CMAKE_CXX_COMPILER}
    "-I$<JOIN:${includes},;-I>"
  COMMAND_EXPAND_LISTS)
