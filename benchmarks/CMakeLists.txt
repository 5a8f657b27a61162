find_package(benchmark REQUIRED)

# The tests link these too, and with their own copy of the library.
add_library(weft_workloads STATIC
  workload.cpp layers.cpp gradients.cpp random.cpp recurrent.cpp s5.cpp science.cpp
  simulation.cpp transformers.cpp)
weft_configure(weft_workloads)
target_include_directories(weft_workloads PRIVATE
  $<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(weft-bench main.cpp)
weft_configure(weft-bench)
target_link_libraries(weft-bench PRIVATE
  weft_workloads weft::weft benchmark::benchmark absl::flags_parse)

add_executable(weft-vmap-bench vmap_against_loops.cpp layers.cpp ../examples/nuts/nuts.cpp)
target_include_directories(weft-vmap-bench PRIVATE ../examples)
weft_configure(weft-vmap-bench)
target_link_libraries(weft-vmap-bench PRIVATE weft::weft absl::flags_parse)
add_test(NAME benchmark/vmap COMMAND weft-vmap-bench --seconds=0 --max_batch=4)

add_executable(weft-conv-bench convolution.cpp)
weft_configure(weft-conv-bench)
target_link_libraries(weft-conv-bench PRIVATE weft::weft absl::flags_parse)

add_executable(weft-eager-bench eager.cpp)
weft_configure(weft-eager-bench)
target_link_libraries(weft-eager-bench PRIVATE weft::weft)

add_executable(weft-large-bench large.cpp)
weft_configure(weft-large-bench)
target_link_libraries(weft-large-bench PRIVATE weft::weft)

add_executable(weft-export-bench exported.cpp)
weft_configure(weft-export-bench)
target_link_libraries(weft-export-bench PRIVATE weft_workloads weft::weft ${CMAKE_DL_LIBS})

if(TARGET weft::mpi)
  add_executable(weft-rank-bench ranks.cpp ../examples/gpt2/model.cpp ../examples/gpt2/train.cpp)
  weft_configure(weft-rank-bench)
  target_include_directories(weft-rank-bench PRIVATE ../examples)
  target_link_libraries(weft-rank-bench PRIVATE weft::mpi)
endif()
