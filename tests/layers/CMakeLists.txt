find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME layers/point_one_way
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.py ${PROJECT_SOURCE_DIR}
    $<TARGET_OBJECTS:weft_objects>
  COMMAND_EXPAND_LISTS)
