# The emulated device: libraries with NVIDIA's sonames, in a folder of their own.
find_package(Boost REQUIRED COMPONENTS context)

set(folder ${PROJECT_BINARY_DIR}/lib/emulated-cuda)
configure_file(kernel_prelude.cuh ${folder}/kernel_prelude.cuh COPYONLY)

function(weft_add_emulated_library name version)
  set(target weft_emulated_${name})
  add_library(${target} SHARED ${ARGN})
  weft_configure(${target})
  # It runs at each load and store of a kernel, so it is optimised in every build; and sanitizers
  # cannot follow its fibers. _Float16 is an extension.
  target_compile_options(${target} PRIVATE
    --optimize=3 -fno-semantic-interposition -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20
    CXX_EXTENSIONS ON
    OUTPUT_NAME ${name}
    SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

weft_add_emulated_library(cuda 1
  block.cpp driver.cpp host_compiler.cpp launch.cpp machine.cpp memory.cpp module.cpp ptx.cpp
  races.cpp stream.cpp translate.cpp)
target_link_libraries(weft_emulated_cuda PRIVATE Boost::context)

weft_add_emulated_library(nvrtc 13 nvrtc.cpp)
target_link_libraries(weft_emulated_nvrtc PRIVATE weft_emulated_cuda)

weft_add_emulated_library(cublas 13 cublas.cpp gemm.cpp)
target_link_libraries(weft_emulated_cublas PRIVATE weft_emulated_cuda)

if(TARGET weft_mpi)
  weft_add_emulated_library(nccl 2 nccl.cpp)
  target_link_libraries(weft_emulated_nccl PRIVATE weft_emulated_cuda MPI::MPI_CXX)
endif()

# What a program links to load them. It links none of them, so it runs on a real GPU too.
add_library(weft_emulator_loader STATIC loader.cpp)
weft_configure(weft_emulator_loader)
target_link_libraries(weft_emulator_loader PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(weft_emulator_loader INTERFACE ${PROJECT_SOURCE_DIR})
add_dependencies(weft_emulator_loader weft_emulated_cuda weft_emulated_nvrtc weft_emulated_cublas)
