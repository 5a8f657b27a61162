cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Composable vmap, grad, scan and jit for C++ array programs")

option(WEFT_BUILD_PROGRAMS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_INSTALL "Give weft install rules" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(WEFT_MPI "Build weft::mpi, if there is an MPI" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WEFT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(WEFT_FUZZ "Build the parsers' fuzzers, with clang" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

# The library's code. Tests link these objects directly, to reach what the library hides.
add_library(weft_objects OBJECT)
add_library(weft SHARED $<TARGET_OBJECTS:weft_objects>)
add_library(weft::weft ALIAS weft)

foreach(module ir transforms rng backends runtime library)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${module}/src/*.cpp)
  target_sources(weft_objects PRIVATE ${sources})
endforeach()
set(weft_public_modules ir transforms rng runtime library)
foreach(module IN LISTS weft_public_modules)
  target_include_directories(weft_objects PUBLIC ${module}/include)
  target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${module}/include>)
endforeach()

weft_configure(weft_objects)
target_include_directories(weft_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_objects PUBLIC weft_dependencies)
set_target_properties(weft_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
set_property(SOURCE runtime/src/settings/version.cpp
  PROPERTY COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
weft_embed_text(weft_objects standalone_runtime.inc backends/src/cpu/standalone_runtime.ll)
weft_embed_text(weft_objects prelude.inc backends/src/cuda/codegen/prelude.cuh)
weft_embed_text(weft_objects attention_library.inc
  backends/src/cuda/codegen/attention/fragments.cuh
  backends/src/cuda/codegen/attention/attention.cuh)
# At -O2, g++ vectorises no loop of unknown length.
set_property(SOURCE backends/src/cpu/sorting/sorting.cpp PROPERTY COMPILE_OPTIONS -ftree-vectorize)
if(WEFT_SANITIZE_THREADS)
  # The file says why.
  set_property(SOURCE backends/src/cpu/workers.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
endif()

weft_configure(weft)
target_link_libraries(weft PRIVATE weft_dependencies)
# It is never unloaded, as oneTBB's threads outlive a dlclose, nor destroyed: see runtime/src/settings/exit.cpp.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(weft PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed
  LINKER:-z,nodelete LINKER:--wrap=__cxa_atexit)
set_target_properties(weft PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(NOT PROJECT_IS_TOP_LEVEL)
  # A parent's warnings are for its own code, as they would be with the installed package.
  set_target_properties(weft PROPERTIES SYSTEM ON)
endif()

add_executable(weft-compile tools/weft_compile.cpp)
add_executable(weft::compile ALIAS weft-compile)
weft_configure(weft-compile)
target_link_libraries(weft-compile PRIVATE weft)
include(cmake/weftExport.cmake)

if(WEFT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_FOUND)
    add_subdirectory(mpi)
  endif()
endif()

if(WEFT_INSTALL)
  include(cmake/install.cmake)
endif()
if(WEFT_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()

if(WEFT_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

if(WEFT_BUILD_PROGRAMS)
  enable_testing()
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${PROJECT_SOURCE_DIR}/cmake/test_environment.cmake)
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
