add_library(ingot_warnings INTERFACE)
target_compile_options(ingot_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)

# Makes the static library ingot_NAME from every source under src/NAME. The other arguments are what it may use.
function(ingot_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  if(NOT sources)
    add_library(ingot_${name} INTERFACE)
    target_link_libraries(ingot_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(ingot_${name} STATIC ${sources})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${ARGN} PRIVATE ingot_warnings)
endfunction()

# Makes the program NAME_tests from every source under tests/NAME. The other arguments are what it links.
function(ingot_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main ingot_warnings)
  # Tests spend their time in the library, so optimising them would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()
