find_package(nlohmann_json REQUIRED)

add_executable(weft-conformance
  array_ops.cpp arrays.cpp case.cpp evaluate.cpp exported.cpp higher_order_ops.cpp main.cpp
  options.cpp stage.cpp ../support/files.cpp)
target_compile_definitions(weft-conformance PRIVATE
  WEFT_EXPORTED_MAIN="${CMAKE_CURRENT_SOURCE_DIR}/exported_main.c")
weft_configure(weft-conformance)
# It spends its time in the library; optimising it would only slow the build.
target_compile_options(weft-conformance PRIVATE -O0)
target_link_libraries(weft-conformance PRIVATE
  weft::weft weft_emulator_loader nlohmann_json::nlohmann_json)

# Runs cases/FILE.jsonl as the test conformance/LABEL/FILE.
function(weft_add_conformance_test label backend file)
  cmake_parse_arguments(PARSE_ARGV 3 test "" "" "OPTIONS;ENVIRONMENT")
  add_test(NAME conformance/${label}/${file}
    COMMAND weft-conformance --backend ${backend} ${test_OPTIONS}
            ${CMAKE_CURRENT_SOURCE_DIR}/cases/${file}.jsonl)
  set_property(TEST conformance/${label}/${file}
    PROPERTY ENVIRONMENT WEFT_CHECK_BOUNDS=1 ${test_ENVIRONMENT})
endfunction()

set(small_cases autodiff batching control edges errors more_ops ops programs random)
set(large_cases cliffs everyday fields large timed)

foreach(file IN LISTS small_cases)
  weft_add_conformance_test(interpreter interpreter ${file})
endforeach()

foreach(file IN LISTS small_cases large_cases)
  weft_add_conformance_test(cpu cpu ${file})
  weft_add_conformance_test(cpu-sse2 cpu ${file} ENVIRONMENT WEFT_MAX_ISA=sse2)
  # The text form has no bearing on the instruction set, so one run tests both.
  weft_add_conformance_test(cpu-avx2-round-trip cpu ${file}
    OPTIONS --round-trip ENVIRONMENT WEFT_MAX_ISA=avx2)
endforeach()

function(weft_add_other_conformance_test backend)
  weft_add_skippable_test(conformance/${backend} weft-conformance --backend ${backend} ${ARGN})
endfunction()

list(TRANSFORM small_cases REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/cases/\\0.jsonl"
  OUTPUT_VARIABLE small_files)
list(TRANSFORM large_cases REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/cases/\\0.jsonl"
  OUTPUT_VARIABLE large_files)
weft_add_other_conformance_test(cuda ${small_files} ${large_files})
weft_add_other_conformance_test(cuda-emulated --sample 200 --seed 1 ${small_files})
weft_add_other_conformance_test(nvrtc-sm80 --sample 20 --seed 2 ${small_files} ${large_files})
weft_add_other_conformance_test(nvrtc-sm90 --sample 20 --seed 3 ${small_files} ${large_files})
weft_add_other_conformance_test(exported --sample 150 --seed 4 ${small_files} ${large_files})
weft_add_other_conformance_test(exported-aarch64 --sample 100 --seed 5 ${small_files})
