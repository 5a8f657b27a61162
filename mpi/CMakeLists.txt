add_library(weft_mpi SHARED src/communicator.cpp src/messages.cpp src/ranks.cpp)
add_library(weft::mpi ALIAS weft_mpi)
weft_configure(weft_mpi)
target_include_directories(weft_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_mpi PUBLIC weft MPI::MPI_CXX)
# It is never unloaded, as MPI and exit call back into it.
target_link_options(weft_mpi PRIVATE LINKER:-z,nodelete)
set_target_properties(weft_mpi PROPERTIES
  EXPORT_NAME mpi
  CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
