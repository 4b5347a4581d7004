ingot_layer(base ingot::fmt ingot::xxhash Threads::Threads ${CMAKE_DL_LIBS})

ingot_layer(graph ingot_base)

ingot_layer(reference ingot_graph)

ingot_layer(onnx ingot_reference ingot::protozero)

ingot_layer(passes ingot_reference)

ingot_layer(plan ingot_passes)

ingot_layer(cpu ingot_plan ingot::highway)

ingot_layer(cuda ingot_plan)

ingot_layer(engine ingot_onnx ingot_cpu ingot_cuda ingot::protozero)
