add_library(ingot_warnings INTERFACE)
target_compile_options(ingot_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ takes joined sources for headers, and with more to inline it misjudges std::vector's destructor.
  target_compile_options(ingot_warnings INTERFACE -Wno-subobject-linkage -Wno-free-nonheap-object)
endif()

# With CMAKE_UNITY_BUILD, as in the release preset, a target's sources in one folder compile as one unit. That more than
# halves a clean build, as the time goes on headers and their templates. So private names are unique within a folder.
function(ingot_unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Lists the sources under a folder. NAME_posix.cpp and NAME_windows.cpp are each for one operating system.
function(ingot_find_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "_posix\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "_windows\\.cpp$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes the static library ingot_NAME from every source under src/NAME. The other arguments are what it may use.
function(ingot_layer name)
  ingot_find_sources(sources ${PROJECT_SOURCE_DIR}/src/${name})
  if(NOT sources)
    add_library(ingot_${name} INTERFACE)
    target_link_libraries(ingot_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(ingot_${name} STATIC ${sources})
  ingot_unite_by_folder(ingot_${name})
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
  ingot_unite_by_folder(${name}_tests)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main ingot_warnings)
  # Tests spend their time in the library, so optimising them would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()
