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


def test_a_layers_plugin_is_made_again_by_the_creator_in_its_namespace(trt, make_rig, memory):
    registry, stranger, own = trt.get_plugin_registry(), v2_creator(trt, memory), v2_creator(trt, memory)
    stranger.deserialize_plugin = lambda name, state: stranger.create_plugin(name, times_field(trt, 1))
    assert registry.register_creator(stranger) and registry.register_creator(own, "own")
    rig, plugin = make_rig(), own.create_plugin("", times_field(trt, 2))
    plugin.plugin_namespace = "own"
    found = rig.run(rig.network.add_plugin_v2([rig.input([[1, 2]])], plugin))
    assert registry.deregister_creator(stranger) and registry.deregister_creator(own)
    assert found == [[1, 2, 1, 2]]


X = [[[[1, 3]], [[8, 4]]]]
STOCK_V3 = {
    ("InstanceNormalization_TRT", "3"): ([X], {"scales": [2.0, 3.0], "bias": [10.0, 20.0]}, [8, 12, 23, 17]),
    ("TopkLastDim", "1"): ([X], {"k": [1], "is_largest": [1]}, [3, 8]),
    ("CustomSkipLayerNormPluginDynamic", "5"): (
        [np.reshape([1, 2], (1, 1, 2, 1, 1)), np.reshape([3, 6], (1, 1, 2, 1, 1))],
        {"ld": [2], "gamma": [1.0, 1.0], "beta": [10.0, 20.0]},
        [9, 21],
    ),
    ("CropAndResizeDynamic", "2"): (
        [X, [[[[0], [0], [1], [1]]]]],
        {"crop_width": [3], "crop_height": [1]},
        [1, 2, 3, 8, 6, 4],
    ),
}


@pytest.mark.parametrize(("name", "version"), STOCK_V3)
def test_a_stock_plugin_of_the_third_family_is_a_layer(trt, log, make_rig, name, version):
    inputs, values, expected = STOCK_V3[name, version]
    rig = make_rig()
    assert trt.init_libnvinfer_plugins(log, "")
    creator = trt.get_plugin_registry().get_creator(name, version)
    assert isinstance(creator, trt.IPluginCreatorV3One)
    kinds = {int: (np.int32, trt.PluginFieldType.INT32), float: (np.float32, trt.PluginFieldType.FLOAT32)}
    fields = trt.PluginFieldCollection()
    for field, numbers in values.items():
        dtype, field_type = kinds[type(numbers[0])]
        fields.append(trt.PluginField(field, np.array(numbers, dtype), field_type))
    plugin = creator.create_plugin("", fields, trt.TensorRTPhase.BUILD)
    layer = rig.network.add_plugin_v3([rig.input(each) for each in inputs], [], plugin)
    np.testing.assert_allclose(np.ravel(rig.run(layer)), expected, rtol=1e-4)
