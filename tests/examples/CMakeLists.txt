foreach(case speech synthesised formats damaged_files bad_files bad_outputs bad_flags)
  add_test(NAME example/audio/${case}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/audio_test.sh $<TARGET_FILE:weft-audio> ${case})
  set_property(TEST example/audio/${case} PROPERTY SKIP_RETURN_CODE 77)
endforeach()

function(weft_add_training_tests example program)
  foreach(case ${ARGN})
    add_test(NAME example/${example}/${case}
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/training_test.sh $<TARGET_FILE:${program}>
        ${example}_${case})
  endforeach()
endfunction()

weft_add_training_tests(s5 weft-s5 learns flags)
weft_add_training_tests(ppo weft-ppo learns flags)
weft_add_training_tests(private_sgd weft-private-sgd learns files hides flags)
weft_add_training_tests(kalman weft-kalman fits flags)
weft_add_training_tests(nuts weft-nuts mixes flags)

foreach(case learns resumes opens_old_runs tokenizes adds_tokens checks_config checks_weights flags)
  add_test(NAME example/gpt2/${case}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/gpt2_test.sh $<TARGET_FILE:weft-gpt2> ${case})
endforeach()
