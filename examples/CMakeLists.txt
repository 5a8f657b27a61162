add_executable(weft-custom-primitive custom_primitive/main.cpp)
weft_configure(weft-custom-primitive)
target_link_libraries(weft-custom-primitive PRIVATE weft::weft)
add_test(NAME example/custom_primitive COMMAND weft-custom-primitive)
