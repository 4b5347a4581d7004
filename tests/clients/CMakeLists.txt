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
ingot_client(tensorrt_client tensorrt_client.cpp ingot::tensorrt)

# It claims another release, and has no RTTI, as many plugins have not.
add_library(tensorrt_plugin MODULE tensorrt_plugin.cpp)
target_compile_options(tensorrt_plugin PRIVATE -O0 -fno-rtti)
target_compile_definitions(tensorrt_plugin PRIVATE INGOT_TENSORRT_VERSION=10)
target_include_directories(tensorrt_plugin PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tensorrt_plugin PRIVATE ingot::tensorrt ${CMAKE_DL_LIBS})

add_executable(tensorrt_v3_client tensorrt_v3_client.cpp)
target_link_libraries(tensorrt_v3_client PRIVATE ingot::tensorrt ${CMAKE_DL_LIBS})
target_compile_definitions(tensorrt_v3_client PRIVATE INGOT_TENSORRT_VERSION=10)
target_compile_options(tensorrt_v3_client PRIVATE -O0)
target_include_directories(tensorrt_v3_client PRIVATE ${PROJECT_SOURCE_DIR}/tests)
