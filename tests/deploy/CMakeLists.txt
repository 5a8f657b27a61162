add_test(NAME deploy/weft-compile
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compile_test.sh $<TARGET_FILE:weft-compile>)

# It replaces malloc, as the sanitizers do.
if(NOT WEFT_SANITIZE AND NOT WEFT_SANITIZE_THREADS)
  add_executable(weft-counted-calls counted_calls.cpp ../support/files.cpp)
  weft_configure(weft-counted-calls)
  target_compile_options(weft-counted-calls PRIVATE -O0)
  target_include_directories(weft-counted-calls PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(weft-counted-calls PRIVATE weft::weft ${CMAKE_DL_LIBS})
  set_target_properties(weft-counted-calls PROPERTIES ENABLE_EXPORTS ON)
  add_test(NAME deploy/no_allocation COMMAND weft-counted-calls)
endif()
