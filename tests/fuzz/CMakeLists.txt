# With INGOT_FUZZ, libFuzzer drives the readers. Otherwise a few lines of our own do, so that any compiler can.
add_executable(ingot_fuzz readers.cpp)
target_link_libraries(ingot_fuzz PRIVATE ingot_commands ingot::xxhash)
if(INGOT_FUZZ)
  target_link_options(ingot_fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(ingot_fuzz PRIVATE blind_driver.cpp)
  target_compile_options(ingot_fuzz PRIVATE -O0)
endif()
