cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES C CXX)

option(WEFT_BUILD_PROGRAMS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(WEFT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

# The library's code. Tests link these objects directly, to reach what the library hides.
add_library(weft_objects OBJECT)
add_library(weft SHARED $<TARGET_OBJECTS:weft_objects>)
add_library(weft::weft ALIAS weft)

foreach(module ir transforms rng backends)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${module}/src/*.cpp)
  target_sources(weft_objects PRIVATE ${sources})
  target_include_directories(weft_objects PUBLIC ${module}/include)
  target_include_directories(weft PUBLIC ${module}/include)
endforeach()

weft_configure(weft_objects)
target_include_directories(weft_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_objects PUBLIC weft_dependencies)
set_target_properties(weft_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

weft_configure(weft)
target_link_libraries(weft PRIVATE weft_dependencies)
target_link_options(weft PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
set_target_properties(weft PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(WEFT_BUILD_PROGRAMS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
