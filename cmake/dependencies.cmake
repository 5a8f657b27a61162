# What the library links, as the one target weft_dependencies.

# A parent project may have built these itself.
if(NOT TARGET absl::strings)
  find_package(absl REQUIRED)
endif()
if(NOT TARGET TBB::tbb)
  find_package(TBB REQUIRED)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json REQUIRED)
endif()
if(NOT TARGET Boost::headers)
  find_package(Boost REQUIRED)
endif()
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(weft_libzip REQUIRED IMPORTED_TARGET libzip)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
llvm_map_components_to_libnames(weft_llvm_libraries asmparser orcjit passes
  aarch64codegen aarch64desc aarch64info x86codegen x86desc x86info)

add_library(weft_dependencies INTERFACE)
target_include_directories(weft_dependencies SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_dependencies INTERFACE
  absl::btree absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::hash absl::strings
  Boost::headers nlohmann_json::nlohmann_json PkgConfig::weft_libzip
  TBB::tbb ${weft_llvm_libraries} ${CMAKE_DL_LIBS})
# The disk cache tells builds apart by this hash of the whole binary.
target_link_options(weft_dependencies INTERFACE LINKER:--build-id=sha1)
