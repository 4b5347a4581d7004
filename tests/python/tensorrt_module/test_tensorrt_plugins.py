"""Plugins from Python: compiled ones, and those that are written in it."""

import copy
import ctypes

import numpy as np
import pytest

REPEAT = "g (float[1, 2] x) => (float[1, 4] y) {{ y = test.{} <times = 2> (x) }}"


def times_field(trt, *values):
    return trt.PluginFieldCollection([trt.PluginField("times", np.array(values, np.int32), trt.PluginFieldType.INT32)])


def repeat(memory, times, descriptions, inputs, outputs):
    size = 4 * int(np.prod(descriptions[0].dims))
    for time in range(times):
        if memory.driver:
            memory.wait()
            assert memory.driver.cuMemcpy(*map(ctypes.c_void_p, (outputs[0] + time * size, inputs[0], size))) == 0
        else:
            ctypes.memmove(outputs[0] + time * size, inputs[0], size)


def repeated_sizes(trt, times, inputs, builder):
    sizes = trt.DimsExprs(inputs[0])
    sizes[1] = builder.operation(trt.DimensionOperation.PROD, sizes[1], builder.constant(times))
    return sizes


def v3_creator(trt, memory):
    class Plugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
        plugin_name, plugin_version, plugin_namespace, num_outputs = "RepeatV3", "1", "", 1

        def __init__(self, times):
            self.times = times

        def get_capability_interface(self, kind):
            return self

        def clone(self, context=None):
            return copy.copy(self)

        def configure_plugin(self, inputs, outputs):
            pass

        attach_to_context, on_shape_change = clone, configure_plugin

        def get_fields_to_serialize(self):
            return times_field(trt, self.times)

        def get_output_data_types(self, input_types):
            return input_types

        def get_output_shapes(self, inputs, shape_inputs, builder):
            return [repeated_sizes(trt, self.times, inputs, builder)]

        def supports_format_combination(self, position, tensors, num_inputs):
            return tensors[position].desc.type == trt.float32

        def enqueue(self, input_descriptions, output_descriptions, inputs, outputs, workspace, stream):
            repeat(memory, self.times, input_descriptions, inputs, outputs)

    class Creator(trt.IPluginCreatorV3One):
        name, plugin_version, plugin_namespace, field_names = "RepeatV3", "1", "", times_field(trt)

        def create_plugin(self, name, fields, phase):
            return Plugin(int(fields[0].data[0]))

    return Creator()


def v2_creator(trt, memory):
    class Plugin(trt.IPluginV2DynamicExt):
        plugin_type, plugin_version, num_outputs = "RepeatV2", "1", 1

        def __init__(self, times):
            self.times = times

        def clone(self):
            return copy.copy(self)

        def configure_plugin(self, inputs, outputs):
            pass

        def serialize(self):
            return bytes([self.times])

        def get_output_datatype(self, index, input_types):
            return input_types[0]

        def get_output_dimensions(self, index, inputs, builder):
            return repeated_sizes(trt, self.times, inputs, builder)

        def supports_format_combination(self, position, tensors, num_inputs):
            return tensors[position].type == trt.float32

        def enqueue(self, input_descriptions, output_descriptions, inputs, outputs, workspace, stream):
            repeat(memory, self.times, input_descriptions, inputs, outputs)

    class Creator(trt.IPluginCreator):
        name, plugin_version, field_names = "RepeatV2", "1", times_field(trt)

        def create_plugin(self, name, fields):
            return Plugin(int(fields[0].data[0]))

        def deserialize_plugin(self, name, state):
            return Plugin(state[0])

    return Creator()


@pytest.fixture(params=[v3_creator, v2_creator, None], ids=["V3", "V2", "compiled"])
def creator(request, trt, memory, build_folder):
    registry = trt.get_plugin_registry()
    if not request.param:
        ctypes.CDLL(build_folder / "lib/libtensorrt_plugin.so")
        yield registry.get_plugin_creator("Repeat", "1")
        return
    made = request.param(trt, memory)
    assert registry.register_creator(made)
    assert registry.get_creator(made.name, "1") is made
    yield made
    assert registry.deregister_creator(made)


def test_a_plugin_serves_a_node(creator, make_rig):
    assert make_rig(REPEAT.format(creator.name)).run(x=[[1, 2]]) == [[1, 2, 1, 2]]


def test_a_plugin_is_a_layer(creator, trt, make_rig):
    rig = make_rig()
    inputs = [rig.input([[1, 2]], shape=(1, -1))]
    assert [field.name for field in creator.field_names] == ["times"]
    if isinstance(creator, trt.IPluginCreatorV3One):
        layer = rig.network.add_plugin_v3(
            inputs, [], creator.create_plugin("", times_field(trt, 3), trt.TensorRTPhase.BUILD)
        )
    else:
        layer = rig.network.add_plugin_v2(inputs, creator.create_plugin("", times_field(trt, 3)))
    assert rig.run(layer) == [[1, 2, 1, 2, 1, 2]]
