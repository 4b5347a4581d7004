ingot_layer(base ingot::fmt ingot::xxhash Threads::Threads ${CMAKE_DL_LIBS})

ingot_layer(graph ingot_base)

ingot_layer(reference ingot_graph ingot::utfcpp)

ingot_layer(onnx ingot_reference ingot::protozero)

ingot_layer(passes ingot_reference)

ingot_layer(plan ingot_passes)

ingot_layer(cpu ingot_plan ingot::highway)
# Unoptimised vector code is a hundred times slower, which no build type wants.
file(GLOB instruction_sets cpu/simd/*.cpp)
set_source_files_properties(${instruction_sets} PROPERTIES COMPILE_OPTIONS -O2)

ingot_layer(cuda ingot_plan)
# The kernels' configs are compiled for the host too.
target_include_directories(ingot_cuda PUBLIC cuda/kernels)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS cuda/kernels/*.cuh cuda/kernels/*.hpp)
add_custom_command(
  OUTPUT kernel_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels -DOUTPUT=kernel_files.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake)
target_sources(ingot_cuda PRIVATE kernel_files.cpp)

ingot_layer(backends ingot_cpu ingot_cuda)

ingot_layer(engine ingot_onnx ingot_backends ingot::protozero)
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS *.cpp *.hpp *.cuh)
set(release_source ${CMAKE_CURRENT_BINARY_DIR}/release.cpp)
add_custom_command(
  OUTPUT ${release_source}
  COMMAND ${CMAKE_COMMAND} -DSOURCES=${CMAKE_CURRENT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${release_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/release.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${release_source}
  DEPENDS ${all_sources} engine/release.cpp.in ${PROJECT_SOURCE_DIR}/cmake/release.cmake
  VERBATIM)
target_sources(ingot_engine PRIVATE ${release_source})

ingot_layer(generation ingot_engine)
