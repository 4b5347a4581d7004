# These reach inside the library, for what its public API does not offer.
foreach(name bandwidth engine_costs)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ingot_engine ingot_warnings)
  target_compile_options(${name} PRIVATE -O0)
endforeach()
