cmake_minimum_required(VERSION 3.22)
project(ingot VERSION 0.1.0 DESCRIPTION "Fast neural network inference on GPUs and CPUs" LANGUAGES C CXX)

option(INGOT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_FUZZ "Build the tests' fuzzer with libFuzzer, as the fuzz preset does" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# bin/ and lib/ may be moved anywhere, as long as they stay side by side.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# With no build type, as is common in a project that fetches this one, nothing would be optimised.
add_compile_options($<$<CONFIG:>:-O2>)

if(SKBUILD)
  # Otherwise the system's libstdc++, once loaded for a wheel, would hide the later one that conda's packages need.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL)
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(src)
add_subdirectory(src/api)
add_subdirectory(cli)
add_library(ingot_cuda_client INTERFACE)
target_include_directories(ingot_cuda_client INTERFACE compat/driver src)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(integrations)
endif()
if(WIN32)
  include(cmake/windows.cmake)
elseif(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(compat/tensorrt)
  add_subdirectory(compat/cudnn)
  add_subdirectory(examples)
  include(cmake/install.cmake)
endif()

if(SKBUILD OR INGOT_TESTS)
  add_subdirectory(python)
endif()

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/gpu)
endif()
