"""The plugin registry, and plugins that are written in Python."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._interfaces import ILogger, IPluginCreator, IPluginV3OneBuild, IPluginV3OneRuntime
from ._values import DynamicPluginTensorDesc, Object, PluginField, PluginFieldCollection, extends

#: The creators that are written in Python, by the library's stand-ins for them.
originals: dict[Object, Any] = {}


class V2Plugin(IPluginV3OneBuild, IPluginV3OneRuntime):
    """An IPluginV2DynamicExt as a V3 plugin."""

    def __init__(self, plugin: Any, is_running: bool = False) -> None:
        self.plugin = plugin
        self.is_running = is_running
        self.plugin_name, self.plugin_version = plugin.plugin_type, plugin.plugin_version
        self.plugin_namespace = getattr(plugin, "plugin_namespace", "")
        self.num_outputs = plugin.num_outputs
        self.configure_plugin, self.enqueue = plugin.configure_plugin, plugin.enqueue

    def __del__(self) -> None:
        if self.is_running:
            self.plugin.terminate()

    def get_capability_interface(self, type: int) -> "V2Plugin":
        return self

    def clone(self) -> "V2Plugin":
        return V2Plugin(self.plugin.clone())

    def attach_to_context(self, context: object) -> "V2Plugin":
        copy = self.plugin.clone()
        if status := copy.initialize():
            raise RuntimeError(f"the plugin's initialize gave {status}")
        return V2Plugin(copy, is_running=True)

    def get_fields_to_serialize(self) -> PluginFieldCollection:
        state = self.plugin.serialize()
        return PluginFieldCollection([PluginField("state", state.encode() if isinstance(state, str) else state)])

    def get_output_data_types(self, input_types: Sequence[int]) -> list[int]:
        return [self.plugin.get_output_datatype(index, input_types) for index in range(self.num_outputs)]

    def get_output_shapes(self, inputs: Sequence[Any], shape_inputs: Sequence[Any], builder: Any) -> list[Any]:
        return [self.plugin.get_output_dimensions(index, inputs, builder) for index in range(self.num_outputs)]

    def supports_format_combination(self, position: int, tensors: Sequence[Any], num_inputs: int) -> Any:
        return self.plugin.supports_format_combination(position, [tensor.desc for tensor in tensors], num_inputs)

    def get_workspace_size(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        return self.plugin.get_workspace_size(*([tensor.desc for tensor in side] for side in (inputs, outputs)))

    def on_shape_change(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        sides = ([DynamicPluginTensorDesc(desc, *[desc.dims] * 3) for desc in side] for side in (inputs, outputs))
        self.plugin.configure_plugin(*sides)


class V2Creator:
    def __init__(self, creator: Any) -> None:
        self.creator = creator
        self.name, self.plugin_version, self.field_names = creator.name, creator.plugin_version, creator.field_names

    def create_plugin(self, name: str, fields: PluginFieldCollection, phase: int) -> V2Plugin:
        if phase == _native.TensorRTPhase.BUILD:
            return V2Plugin(self.creator.create_plugin(name, fields))
        return V2Plugin(self.creator.deserialize_plugin(name, fields[0].data.tobytes()))


@extends("INetworkDefinition")
class INetworkDefinition:
    def add_plugin_v2(self: Any, inputs: Sequence[Any], plugin: Any) -> Any:
        if isinstance(plugin, Object):
            return self._add_plugin_v2(inputs, plugin)
        return self.add_plugin_v3(inputs, [], V2Plugin(plugin))

    def add_plugin_v3(self: Any, inputs: Sequence[Any], shape_inputs: Sequence[Any], plugin: Any) -> Any:
        return self._add_plugin_v3(
            inputs, shape_inputs, plugin if isinstance(plugin, Object) else _native._adapt_plugin(plugin)
        )


@extends("IPluginRegistry")
class IPluginRegistry:
    all_creators = all_creators_recursive = property(lambda self: [originals.get(one, one) for one in self._creators])
    plugin_creator_list = property(lambda self: [one for one in self.all_creators if isinstance(one, IPluginCreator)])

    def register_creator(self: Any, creator: Any, plugin_namespace: str = "") -> Any:
        if not isinstance(creator, Object):
            stand_in = _native._adapt_creator(V2Creator(creator) if isinstance(creator, IPluginCreator) else creator)
            originals[stand_in], creator = creator, stand_in
        return self._register(creator, plugin_namespace)

    def deregister_creator(self: Any, creator: Any) -> bool:
        return any(self._deregister(one) for one in self._creators if originals.get(one, one) == creator)

    def get_creator(self: Any, type: str, version: str, plugin_namespace: str = "") -> Any:
        found = self._find(type, version, plugin_namespace)
        return originals.get(found, found)

    def get_plugin_creator(self: Any, type: str, version: str, plugin_namespace: str = "") -> Any:
        found = self.get_creator(type, version, plugin_namespace)
        return found if isinstance(found, IPluginCreator) else None


def get_builder_plugin_registry(capability: int = 0) -> Any:
    return _native.get_plugin_registry()


def init_libnvinfer_plugins(logger: ILogger | None, namespace: str) -> Any:
    """Registers the stock plugins that docs/reference/from-tensorrt.md lists."""
    return _native._register_stock_plugins(namespace)
