find_package(Catch2 REQUIRED)
include(Catch)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp property/*.cpp support/*.cpp)
add_executable(weft-tests ${sources})
weft_configure(weft-tests)
# Tests spend their time in the library; optimising them would only slow the build.
target_compile_options(weft-tests PRIVATE -O0)
# Many make a call only to see what it throws, prints or compiles.
target_compile_options(weft-tests PRIVATE -Wno-unused-result)
target_link_libraries(weft-tests PRIVATE weft_objects Catch2::Catch2)
catch_discover_tests(weft-tests)

add_subdirectory(cuda)
add_subdirectory(conformance)
add_subdirectory(deploy)
add_subdirectory(docs)
add_subdirectory(embedding)
add_subdirectory(examples)
add_subdirectory(layers)
add_subdirectory(mistakes)
if(TARGET weft::mpi)
  add_subdirectory(ranks)
endif()

set_property(SOURCE support/files.cpp DIRECTORY . conformance deploy embedding
  PROPERTY COMPILE_DEFINITIONS WEFT_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/io/fixtures")

# For the Python package's tests, which scripts/test runs.
add_executable(weft-differentiate ../python/tests/differentiate.cpp)
weft_configure(weft-differentiate)
target_compile_options(weft-differentiate PRIVATE -O0)
target_link_libraries(weft-differentiate PRIVATE weft::weft)
