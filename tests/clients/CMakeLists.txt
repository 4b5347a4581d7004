# Programs in the oldest languages that the public headers promise, with every warning an error.
function(ingot_client name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11)
  target_compile_options(${name} PRIVATE -O0 -Wall -Wextra -Wconversion -pedantic -Werror)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(${name} ingot)
  add_test(NAME ${name} COMMAND ${name} $<TARGET_FILE:ingot>)
endfunction()

ingot_client(c99_client c99_client.c ingot::ingot)
ingot_client(cxx11_client cxx11_client.cpp ingot::ingot)
ingot_client(reloading_client reloading_client.c ${CMAKE_DL_LIBS})
