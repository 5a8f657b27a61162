# The extension of the Python package, which pip builds. The library goes into the package with it.
cmake_minimum_required(VERSION 3.25)
project(weft_python CXX)

set(WEFT_PREFIX "" CACHE PATH "Where weft is installed, to take its library instead of building it")
if(WEFT_PREFIX)
  find_package(weft REQUIRED PATHS ${WEFT_PREFIX} NO_DEFAULT_PATH)
else()
  add_subdirectory(.. weft EXCLUDE_FROM_ALL)
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS
  native/arrays.cpp native/functions.cpp native/module.cpp native/ops.cpp)
target_link_libraries(_native PRIVATE weft::weft)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
set_target_properties(_native PROPERTIES CXX_STANDARD 20 INSTALL_RPATH $ORIGIN)

install(TARGETS _native DESTINATION weft COMPONENT python)
# A wheel holds no links, so the library is stored under its soname alone.
install(FILES $<TARGET_FILE:weft::weft> RENAME $<TARGET_SONAME_FILE_NAME:weft::weft>
  DESTINATION weft COMPONENT python)
