find_package(PkgConfig REQUIRED)
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET sndfile)

# Flags, --device, error messages and progress lines: #include "common/...".
add_library(weft_example_common STATIC common/program.cpp common/progress.cpp)
weft_configure(weft_example_common)
target_include_directories(weft_example_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_example_common PUBLIC weft::weft absl::flags_parse)

function(weft_add_example name)
  add_executable(${name} ${ARGN})
  weft_configure(${name})
  target_link_libraries(${name} PRIVATE weft::weft)
endfunction()

weft_add_example(weft-api-example api_example.cpp)
add_test(NAME example/api COMMAND weft-api-example)
set_property(TEST example/api PROPERTY PASS_REGULAR_EXPRESSION "^787\\.0[78][0-9]?\n$")

weft_add_example(weft-audio audio/main.cpp audio/model.cpp audio/recording.cpp audio/train.cpp)
target_link_libraries(weft-audio PRIVATE PkgConfig::sndfile weft_example_common)

weft_add_example(weft-s5 s5/main.cpp s5/model.cpp)
target_link_libraries(weft-s5 PRIVATE weft_example_common)

weft_add_example(weft-ppo ppo/main.cpp ppo/ppo.cpp)
target_link_libraries(weft-ppo PRIVATE weft_example_common)

weft_add_example(weft-private-sgd private_sgd/data.cpp private_sgd/main.cpp)
target_link_libraries(weft-private-sgd PRIVATE weft_example_common)

weft_add_example(weft-kalman kalman/main.cpp)
target_link_libraries(weft-kalman PRIVATE weft_example_common)

weft_add_example(weft-nuts nuts/main.cpp nuts/nuts.cpp)
target_link_libraries(weft-nuts PRIVATE weft_example_common)

weft_add_example(weft-flax flax/main.cpp)

weft_add_example(weft-mpc-controller mpc/controller.cpp)
add_custom_command(OUTPUT mpc.weft COMMAND weft-mpc-controller mpc.weft DEPENDS weft-mpc-controller)
weft_add_export(mpc ${CMAKE_CURRENT_BINARY_DIR}/mpc.weft
  CPU native DONATE 2 INPUTS state goal controls OUTPUTS controls)
add_executable(weft-mpc mpc/fly.c)
target_link_libraries(weft-mpc PRIVATE mpc)
target_compile_options(weft-mpc PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
set_target_properties(weft-mpc PROPERTIES C_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_test(NAME example/mpc COMMAND weft-mpc --fast)
string(REPEAT "[^\n]*, [0-9]\\.[0-9] cm from the corner\n" 4 arrivals)
set_property(TEST example/mpc PROPERTY PASS_REGULAR_EXPRESSION "^${arrivals}latency")

find_package(nlohmann_json REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
# The tests plan its training step for a GPU.
target_sources(weft-tests PRIVATE gpt2/model.cpp gpt2/train.cpp)
target_include_directories(weft-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
add_library(weft_gpt2 OBJECT
  gpt2/config.cpp gpt2/folder.cpp gpt2/generate.cpp gpt2/generate_command.cpp gpt2/main.cpp
  gpt2/model.cpp gpt2/tokenizer.cpp gpt2/tokenizer_files.cpp gpt2/train.cpp gpt2/train_command.cpp
  gpt2/weights.cpp)
weft_configure(weft_gpt2)
target_link_libraries(weft_gpt2 PUBLIC
  weft_example_common nlohmann_json::nlohmann_json PkgConfig::pcre2)
# The second is for machines that may have no MPI.
foreach(program weft-gpt2 weft-gpt2-alone)
  weft_add_example(${program} gpt2/job.cpp)
  target_link_libraries(${program} PRIVATE weft_gpt2)
endforeach()
if(TARGET weft::mpi)
  target_link_libraries(weft-gpt2 PRIVATE weft::mpi)
  target_compile_definitions(weft-gpt2 PRIVATE GPT2_WITH_MPI)
endif()

weft_add_example(weft-custom-primitive custom_primitive/main.cpp)
add_test(NAME example/custom_primitive COMMAND weft-custom-primitive)

weft_add_example(weft-custom-transform custom_transform/main.cpp)
add_test(NAME example/custom_transform COMMAND weft-custom-transform)

weft_add_example(weft-time-vmap time_vmap/main.cpp)
add_test(NAME example/time_vmap COMMAND weft-time-vmap)
