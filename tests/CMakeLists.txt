find_package(GTest REQUIRED)

ingot_tests(base ingot_base)

ingot_tests(graph ingot_graph)

ingot_tests(reference ingot_reference)

ingot_tests(onnx ingot_onnx)

ingot_tests(passes ingot_passes)

ingot_tests(random ingot_engine)

ingot_tests(plan ingot_plan)

ingot_tests(cpu ingot_cpu)

ingot_tests(cuda ingot_cuda)

ingot_tests(engine ingot_engine)
target_compile_definitions(engine_tests PRIVATE INGOT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/engine")

ingot_tests(devices ingot_engine)

ingot_tests(api ingot::ingot)
target_compile_definitions(api_tests PRIVATE INGOT_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
add_subdirectory(clients)
