# Every rank runs every test, and compares its own result with its lane of a vmap.
add_executable(weft-rank-tests collectives.cpp messages.cpp refusals.cpp
  ../support/arrays.cpp ../support/main.cpp $<TARGET_OBJECTS:weft_mpi>)
add_executable(weft-rank-job job.cpp)
foreach(program weft-rank-tests weft-rank-job)
  weft_configure(${program})
  target_compile_options(${program} PRIVATE -O0 -Wno-unused-result)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
target_link_libraries(weft-rank-job PRIVATE weft::mpi)
target_include_directories(weft-rank-tests PRIVATE ${PROJECT_SOURCE_DIR}/mpi/include)
target_link_libraries(weft-rank-tests PRIVATE
  weft_objects MPI::MPI_CXX weft_emulator_loader Catch2::Catch2)
add_dependencies(weft-rank-tests weft_emulated_nccl)

set(launch ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh)
add_test(NAME ranks/1 COMMAND weft-rank-tests)
foreach(count 2 3 4)
  add_test(NAME ranks/${count} COMMAND bash ${launch} ${count} $<TARGET_FILE:weft-rank-tests>)
endforeach()
add_test(NAME ranks/emulated-gpus COMMAND bash ${launch} 3 $<TARGET_FILE:weft-rank-tests> [gpus])
add_test(NAME ranks/jobs COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/job_test.sh $<TARGET_FILE:weft-rank-job>)
add_test(NAME ranks/gpt2 COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/gpt2_test.sh $<TARGET_FILE:weft-gpt2>)
