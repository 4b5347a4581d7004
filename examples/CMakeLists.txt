add_executable(classify_digits digits/classify.cpp)
target_link_libraries(classify_digits PRIVATE ingot::ingot ingot_warnings)
set_target_properties(classify_digits PROPERTIES CXX_STANDARD 11)
