# The GPU emulator is one library that stands in for both the CUDA driver and NVRTC. bin/emulate runs a command on it.
ingot_find_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(emulator SHARED ${sources})
ingot_unite_by_folder(emulator)
set_target_properties(emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
# The twins in ptx/ must come before the wrappers of the same names.
target_include_directories(emulator PRIVATE . ${PROJECT_SOURCE_DIR}/src/cuda/kernels ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(emulator PRIVATE EMULATOR_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
                                            EMULATOR_CACHE="${PROJECT_BINARY_DIR}/emulator/cache"
                                            EMULATOR_COMPILER="${CMAKE_CXX_COMPILER}")
# Sanitizers and a fortified longjmp take a switch between fibres for a fault.
target_compile_options(emulator PRIVATE -O3 -fno-sanitize=all -U_FORTIFY_SOURCE -fno-semantic-interposition)
target_link_options(emulator PRIVATE LINKER:-Bsymbolic LINKER:--exclude-libs,ALL)
target_link_libraries(emulator PRIVATE ingot_cuda ingot_warnings)

file(COPY emulate DESTINATION ${PROJECT_BINARY_DIR}/bin)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS emulate)
