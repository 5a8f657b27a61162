# libFuzzer programs for the parsers, under ASan and UBSan; see docs/development.md.

# A parser runs nothing, so the fuzzers link no ops and no engine.
set(parts ir/src/core ir/src/analysis ir/src/array ir/src/trace ir/src/text library/src/files)
list(TRANSFORM parts REPLACE .+ ${PROJECT_SOURCE_DIR}/\\0/*.cpp)
file(GLOB sources CONFIGURE_DEPENDS ${parts})
add_library(weft_fuzzed STATIC ${sources} harness.cpp)
weft_configure(weft_fuzzed)
set(checks -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(weft_fuzzed PUBLIC
  ${checks} -fsanitize=fuzzer-no-link -ffunction-sections -fvisibility=hidden)
target_include_directories(weft_fuzzed PUBLIC $<TARGET_PROPERTY:weft_objects,INCLUDE_DIRECTORIES>)
target_link_libraries(weft_fuzzed PUBLIC weft_dependencies)
target_link_options(weft_fuzzed PUBLIC ${checks} -fsanitize=fuzzer LINKER:--gc-sections)

foreach(parser numpy safetensors text)
  add_executable(weft-fuzz-${parser} ${parser}.cpp)
  weft_configure(weft-fuzz-${parser})
  target_link_libraries(weft-fuzz-${parser} PRIVATE weft_fuzzed)
endforeach()
