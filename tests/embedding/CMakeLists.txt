# weft as a guest in another program. These use the shared library through its public headers.
find_package(Threads REQUIRED)

add_executable(weft-host main.cpp growth.cpp process.cpp threads.cpp
  ../support/files.cpp ../support/small_stack.cpp)
weft_configure(weft-host)
# Many calls are made only to see what they throw.
target_compile_options(weft-host PRIVATE -Wno-unused-result)
target_compile_options(weft-host PRIVATE -O0)
target_include_directories(weft-host PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft-host PRIVATE weft::weft Threads::Threads TBB::tbb)

set(scenarios
  threads_share_everything threads_inside_the_hosts_tasks threads_report_exceptions
  thread_count first_use fork exit warm_start long_function)
if(NOT WEFT_SANITIZE)
  # AddressSanitizer holds freed memory back, and needs more address space and stack than these allow.
  list(APPEND scenarios many_calls many_compiles exhaustion compile_with_little_memory
    no_room_for_workers small_stack)
endif()
foreach(scenario IN LISTS scenarios)
  add_test(NAME embedding/${scenario} COMMAND weft-host ${scenario})
endforeach()
# They succeed in silence.
list(TRANSFORM scenarios PREPEND embedding/)
set_tests_properties(${scenarios} PROPERTIES FAIL_REGULAR_EXPRESSION ".")

# The shared LLVM comes first, so that it would capture any symbol that weft left open.
add_executable(weft-beside-llvm beside_llvm.cpp)
weft_configure(weft-beside-llvm)
target_compile_options(weft-beside-llvm PRIVATE -O0)
target_include_directories(weft-beside-llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft-beside-llvm PRIVATE LLVM weft::weft)
add_test(NAME embedding/beside_llvm COMMAND weft-beside-llvm)

add_test(NAME embedding/exports
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:weft>)

if(WEFT_INSTALL AND NOT WEFT_SANITIZE AND NOT WEFT_SANITIZE_THREADS)
  add_test(NAME embedding/installed
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/try-package --built ${PROJECT_BINARY_DIR} installed)
endif()
