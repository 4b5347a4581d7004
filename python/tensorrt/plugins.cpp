#include <NvInferPlugin.h>

#include "binding.hpp"
#include "python_plugins.hpp"

namespace nvinfer1::python {
namespace {

template <typename Creator>
Class<Creator> creator_class(nb::module_& module, const char* name, const char* base) {
  return Class<Creator>(module, name, base)
      .property("name", &Creator::getPluginName)
      .property("plugin_version", &Creator::getPluginVersion)
      .property("plugin_namespace", &Creator::getPluginNamespace)
      .property("field_names", &Creator::getFieldNames);
}

/// Plugins may be compiled without RTTI.
bool is_v3(const IPluginCreatorInterface& creator) {
  return std::string_view(creator.getInterfaceInfo().kind).ends_with("V3ONE");
}

nb::object creator_to_python(IPluginCreatorInterface* creator) {
  if (!creator) return nb::none();
  return is_v3(*creator) ? to_python(static_cast<IPluginCreatorV3One*>(creator))
                         : to_python(static_cast<IPluginCreator*>(creator));
}

IPluginCreatorInterface& creator_from(nb::handle creator) {
  Call call = {creator, "a plugin registry"};
  if (nb::isinstance(creator, python_class<IPluginCreator>)) return from_python<IPluginCreator&>(creator, call);
  return from_python<IPluginCreatorV3One&>(creator, call);
}

nb::list all_creators(IPluginRegistry& registry) {
  int32_t count = 0;
  IPluginCreatorInterface* const* creators = registry.getAllCreators(&count);
  nb::list all;
  for (IPluginCreatorInterface* creator : std::span(creators, count)) all.append(creator_to_python(creator));
  return all;
}

nb::bytes serialize_plugin(IPluginV2& plugin) {
  std::string bytes(plugin.getSerializationSize(), '\0');
  plugin.serialize(bytes.data());
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_plugins(nb::module_& module) {
  bind_enumeration<PluginFieldType>(module, "PluginFieldType");
  bind_enumeration<PluginCapabilityType>(module, "PluginCapabilityType");
  bind_enumeration<TensorRTPhase>(module, "TensorRTPhase");
  bind_enumeration<DimensionOperation>(module, "DimensionOperation");
  Class<IDimensionExpr>(module, "IDimensionExpr")
      .method("is_constant", &IDimensionExpr::isConstant)
      .method("get_constant_value", &IDimensionExpr::getConstantValue)
      .method("is_size_tensor", &IDimensionExpr::isSizeTensor);
  Class<IExprBuilder>(module, "IExprBuilder")
      .method("constant", &IExprBuilder::constant, "value")
      .method("operation", &IExprBuilder::operation, "op first second")
      .method("declare_size_tensor", &IExprBuilder::declareSizeTensor, "output_index opt upper");
  Class<IPluginV2>(module, "_PluginV2", "IPluginV2")
      .property("plugin_type", &IPluginV2::getPluginType)
      .property("plugin_version", &IPluginV2::getPluginVersion)
      .property("plugin_namespace", &IPluginV2::getPluginNamespace)
      .property("num_outputs", &IPluginV2::getNbOutputs)
      .property("serialization_size", &IPluginV2::getSerializationSize)
      .method("clone", &IPluginV2::clone)
      .method("serialize", serialize_plugin);
  Class<IPluginV3>(module, "_PluginV3", "IPluginV3").method("clone", &IPluginV3::clone);
  creator_class<IPluginCreator>(module, "_PluginCreator", "IPluginCreator")
      .method("create_plugin", &IPluginCreator::createPlugin, "name field_collection")
      .method(
          "deserialize_plugin",
          +[](IPluginCreator& self, const char* name, Bytes state) {
            return self.deserializePlugin(name, state.data, state.size);
          },
          "name serialized_plugin");
  creator_class<IPluginCreatorV3One>(module, "_PluginCreatorV3One", "IPluginCreatorV3One")
      .method("create_plugin", &IPluginCreatorV3One::createPlugin, "name field_collection phase");
  Class<IPluginRegistry>(module, "IPluginRegistry")
      .property("error_recorder", INGOT_ACCESSORS(IPluginRegistry, ErrorRecorder))
      .property("parent_search_enabled", INGOT_ACCESSORS(IPluginRegistry, ParentSearchEnabled))
      .method("load_library", &IPluginRegistry::loadLibrary, "plugin_path")
      .method("deregister_library", &IPluginRegistry::deregisterLibrary, "handle")
      .property("_creators", all_creators)
      .method(
          "_find",
          +[](IPluginRegistry& self, const char* type, const char* version, const char* space) {
            return creator_to_python(self.getCreator(type, version, space));
          },
          "type version space")
      .method(
          "_register",
          +[](IPluginRegistry& self, nb::handle creator, const char* space) {
            return self.registerCreator(creator_from(creator), space);
          },
          "creator space")
      .method(
          "_deregister",
          +[](IPluginRegistry& self, nb::handle creator) { return self.deregisterCreator(creator_from(creator)); },
          "creator");
  module.def("get_plugin_registry", [] { return to_python(getPluginRegistry()); });
  module.def("_register_stock_plugins", [](const char* space) { return initLibNvInferPlugins(nullptr, space); });
  module.def("_adapt_plugin", [](nb::handle plugin) { return to_python(adapt_plugin(plugin)); });
  module.def("_adapt_creator", [](nb::handle creator) { return to_python(adapt_creator(creator)); });
}

}  // namespace nvinfer1::python
