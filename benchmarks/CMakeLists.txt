find_package(benchmark REQUIRED)

add_executable(weft-bench
  main.cpp layers.cpp gradients.cpp random.cpp recurrent.cpp s5.cpp simulation.cpp transformers.cpp)
weft_configure(weft-bench)
target_link_libraries(weft-bench PRIVATE weft::weft benchmark::benchmark absl::flags_parse)
