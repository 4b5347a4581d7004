if(CMAKE_CROSSCOMPILING)
  # Debian's package brings GoogleTest's sources, but its libraries are only for the host.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

ingot_tests(base ingot_base)

ingot_tests(graph ingot_graph)

ingot_tests(reference ingot_reference)

ingot_tests(onnx ingot_onnx)
target_compile_definitions(onnx_tests PRIVATE INGOT_DOCS="${PROJECT_SOURCE_DIR}/docs")

ingot_tests(passes ingot_cuda)

ingot_tests(random ingot_engine)

ingot_tests(plan ingot_plan)

ingot_tests(cpu ingot_cpu)

add_subdirectory(emulator)

ingot_tests(cuda ingot_cuda)

ingot_tests(engine ingot_engine)
target_compile_definitions(engine_tests PRIVATE INGOT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/engine")

ingot_tests(devices ingot_engine)

# Runs the GPU's tests of the program NAME_tests on the emulator. They are slow, so they start first.
function(ingot_emulated_tests name gpu program filter)
  add_dependencies(${program}_tests emulator)
  add_test(NAME emulated_${name}
           COMMAND ${PROJECT_BINARY_DIR}/bin/emulate ${gpu} $<TARGET_FILE:${program}_tests> --gtest_filter=${filter}
                   --gtest_output=xml:${PROJECT_BINARY_DIR}/test-reports/emulated_${name}_tests.xml)
  set_tests_properties(emulated_${name} PROPERTIES COST 100)
endfunction()

ingot_emulated_tests(kernels sm_90 cuda "*/Runs.*/0:*/Emulator.*:Tuner.*")
ingot_emulated_tests(older_kernels sm_90 cuda "*/Runs.*/70:*/Runs.*/75:*/Runs.*/86")
ingot_emulated_tests(fp16_engines sm_90 devices Devices.CudaFp16)
ingot_emulated_tests(fp32_engines sm_86 devices Devices.CudaFp32)
ingot_emulated_tests(random_engines sm_90 random "RandomGraphs.OnCuda*")

ingot_tests(machine ingot_base)
find_path(INGOT_cuda_INCLUDE cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(INGOT_cuda_INCLUDE)
  target_include_directories(machine_tests SYSTEM PRIVATE ${INGOT_cuda_INCLUDE})
endif()
# The Python tests build these in many variants. This target only makes them known to lint.
add_library(stand_ins OBJECT EXCLUDE_FROM_ALL machine/stand_in_driver.c machine/stand_in_nvrtc.c)
set_target_properties(stand_ins PROPERTIES UNITY_BUILD OFF)

ingot_tests(api ingot::ingot)
target_compile_definitions(api_tests PRIVATE INGOT_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
add_subdirectory(clients)
add_subdirectory(fuzz)

ingot_tests(compat ingot::tensorrt ${CMAKE_DL_LIBS})
target_compile_definitions(compat_tests PRIVATE INGOT_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
