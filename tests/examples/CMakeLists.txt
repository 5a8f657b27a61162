foreach(case speech synthesised formats damaged_files bad_files bad_outputs bad_flags)
  add_test(NAME example/audio/${case}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/audio_test.sh $<TARGET_FILE:weft-audio> ${case})
  set_property(TEST example/audio/${case} PROPERTY SKIP_RETURN_CODE 77)
endforeach()
