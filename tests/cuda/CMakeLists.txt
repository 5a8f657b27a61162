add_subdirectory(emulator)
target_link_libraries(weft-tests PRIVATE weft_emulator_loader weft_workloads)

find_path(WEFT_CUDA_HEADERS cublas_v2.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
  PATH_SUFFIXES include)
if(WEFT_CUDA_HEADERS)
  set_source_files_properties(declarations_test.cpp TARGET_DIRECTORY weft-tests
    PROPERTIES COMPILE_OPTIONS "-isystem;${WEFT_CUDA_HEADERS}")
endif()

# Catch2 2 counts a skip as a pass, so a test that may have to skip exits with 77.
function(weft_add_skippable_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_property(TEST ${name} PROPERTY SKIP_RETURN_CODE 77)
endfunction()

weft_add_skippable_test(cuda/declarations weft-tests [declarations])
weft_add_skippable_test(cuda/absent weft-tests [absent])
weft_add_skippable_test(cuda/nvrtc weft-tests [nvrtc-sample] --rng-seed 1)
# scripts/test puts NVIDIA's packages there.
set(nvidia ${PROJECT_BINARY_DIR}/nvidia)
weft_add_skippable_test(cuda/sass weft-tests [sass])
set_property(TEST cuda/sass PROPERTY ENVIRONMENT WEFT_NVDISASM=${nvidia}/nvidia/cu13/bin/nvdisasm)
weft_add_skippable_test(cuda/cute bash ${CMAKE_CURRENT_SOURCE_DIR}/cute_test.sh
  ${nvidia}/cutlass_library/source/include ${WEFT_CUDA_HEADERS})
weft_add_skippable_test(cuda/gpu weft-tests [cuda])
set_property(TEST cuda/gpu PROPERTY ENVIRONMENT WEFT_TEST_GPU=1)

add_test(NAME cuda/bundle COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${PROJECT_BINARY_DIR})
