function(ingot_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ingot::ingot ingot_warnings)
  set_target_properties(${name} PROPERTIES CXX_STANDARD 11)
endfunction()

ingot_example(classify_digits digits/classify.cpp)
ingot_example(encoder_decoder gru/encoder_decoder.cpp)

add_library(snake_plugin MODULE plugin/snake.cpp)
target_link_libraries(snake_plugin PRIVATE ingot::ingot ingot_warnings)
set_target_properties(snake_plugin PROPERTIES CXX_STANDARD 11)
