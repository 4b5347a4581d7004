#include "python_plugins.hpp"

#include <algorithm>
#include <span>

namespace nvinfer1::python {
namespace {

nb::object describe(const PluginTensorDesc& tensor) {
  return helper("PluginTensorDesc")(to_python(tensor.dims), to_python(tensor.type), to_python(tensor.format),
                                    tensor.scale);
}

nb::object describe(const DynamicPluginTensorDesc& tensor) {
  return helper("DynamicPluginTensorDesc")(describe(tensor.desc), to_python(tensor.min), to_python(tensor.opt),
                                           to_python(tensor.max));
}

nb::object describe(const DimsExprs& sizes) {
  return helper("DimsExprs")(to_python(std::vector(sizes.d, sizes.d + sizes.nbDims)));
}

template <typename T>
nb::list describe(const T* items, int32_t count) {
  nb::list all;
  for (const T& item : std::span(items, count)) all.append(describe(item));
  return all;
}

/// Copies, since the library reads them without the GIL.
struct Identity {
  Identity(nb::handle object, const char* name_attribute)
      : name(nb::cast<const char*>(object.attr(name_attribute))),
        version(nb::cast<const char*>(object.attr("plugin_version"))),
        space(nb::cast<const char*>(nb::getattr(object, "plugin_namespace", nb::str("")))) {}

  std::string name;
  std::string version;
  std::string space;
};

/// The Python objects of a plugin, which are let go of together.
struct Capabilities {
  explicit Capabilities(nb::handle given)
      : plugin(nb::borrow(given)),
        build(get(PluginCapabilityType::kBUILD)),
        runtime(get(PluginCapabilityType::kRUNTIME)) {}

  nb::object get(PluginCapabilityType type) const { return plugin.attr("get_capability_interface")(to_python(type)); }

  nb::object plugin;
  nb::object build;
  nb::object runtime;
  /// Holds the latest fields to serialise.
  Call fields;
};

class PythonPlugin final : public IPluginV3, IPluginV3OneCore, IPluginV3OneBuild, IPluginV3OneRuntime {
 public:
  explicit PythonPlugin(nb::handle plugin)
      : python_(std::make_unique<Capabilities>(plugin)),
        identity_(python_->get(PluginCapabilityType::kCORE), "plugin_name") {}
  ~PythonPlugin() override {
    const nb::gil_scoped_acquire gil;
    python_.reset();
  }

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    return static_cast<IPluginV3OneRuntime*>(this);
  }
  IPluginV3* clone() override {
    return in_python([&] { return adapt_plugin(python_->plugin.attr("clone")()); });
  }

  const char* getPluginName() const override { return identity_.name.c_str(); }
  const char* getPluginVersion() const override { return identity_.version.c_str(); }
  const char* getPluginNamespace() const override { return identity_.space.c_str(); }

  int32_t getNbOutputs() const override {
    return in_python([&] { return nb::cast<int32_t>(python_->build.attr("num_outputs")); });
  }

  int32_t getOutputDataTypes(DataType* outputs, int32_t output_count, const DataType* inputs,
                             int32_t input_count) const override {
    const auto types = call_method<std::vector<DataType>>(python_->build, "get_output_data_types",
                                                          std::vector(inputs, inputs + input_count));
    if (std::ssize(types) != output_count) return 1;
    std::ranges::copy(types, outputs);
    return 0;
  }

  int32_t getOutputShapes(const DimsExprs* inputs, int32_t input_count, const DimsExprs* shapes, int32_t shape_count,
                          DimsExprs* outputs, int32_t output_count, IExprBuilder& builder) override {
    using Sizes = std::vector<const IDimensionExpr*>;
    const auto all = in_python([&] {
      return call_method<std::vector<Sizes>>(python_->build, "get_output_shapes", describe(inputs, input_count),
                                             describe(shapes, shape_count), &builder);
    });
    if (std::ssize(all) != output_count) return 1;
    for (const Sizes& sizes : all) {
      if (sizes.size() > Dims::MAX_DIMS) return 1;
      outputs->nbDims = static_cast<int32_t>(sizes.size());
      std::ranges::copy(sizes, outputs++->d);
    }
    return 0;
  }

  bool supportsFormatCombination(int32_t position, const DynamicPluginTensorDesc* all, int32_t input_count,
                                 int32_t output_count) override {
    return in_python([&] {
      return call_method<bool>(python_->build, "supports_format_combination", position,
                               describe(all, input_count + output_count), input_count);
    });
  }

  int32_t configurePlugin(const DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const DynamicPluginTensorDesc* outputs, int32_t output_count) override {
    in_python([&] {
      python_->build.attr("configure_plugin")(describe(inputs, input_count), describe(outputs, output_count));
    });
    return 0;
  }

  size_t getWorkspaceSize(const DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const DynamicPluginTensorDesc* outputs, int32_t output_count) const override {
    return in_python([&] {
      return call_method<size_t>(python_->build, "get_workspace_size", describe(inputs, input_count),
                                 describe(outputs, output_count));
    });
  }

  int32_t getNbTactics() override { return static_cast<int32_t>(tactics().size()); }
  int32_t getValidTactics(int32_t* valid, int32_t count) override {
    std::vector<int32_t> all = tactics();
    all.resize(count);
    std::ranges::copy(all, valid);
    return 0;
  }
  int32_t setTactic(int32_t tactic) override { return call_method(python_->runtime, "set_tactic", tactic), 0; }

  const PluginFieldCollection* getFieldsToSerialize() override {
    return in_python(
        [&] { return fields_from(python_->runtime.attr("get_fields_to_serialize")(), python_->fields = {}); });
  }

  IPluginV3* attachToContext(IPluginResourceContext* /*context*/) override {
    return in_python(
        [&] { return adapt_plugin(python_->runtime.attr("attach_to_context")(helper("IPluginResourceContext")())); });
  }

  int32_t onShapeChange(const PluginTensorDesc* inputs, int32_t input_count, const PluginTensorDesc* outputs,
                        int32_t output_count) override {
    input_count_ = input_count;
    output_count_ = output_count;
    in_python([&] {
      python_->runtime.attr("on_shape_change")(describe(inputs, input_count), describe(outputs, output_count));
    });
    return 0;
  }

  int32_t enqueue(const PluginTensorDesc* input_descs, const PluginTensorDesc* output_descs, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) override {
    in_python([&] {
      call_method(python_->runtime, "enqueue", describe(input_descs, input_count_),
                  describe(output_descs, output_count_), std::vector(inputs, inputs + input_count_),
                  std::vector(outputs, outputs + output_count_), workspace, stream);
    });
    return 0;
  }

 private:
  std::vector<int32_t> tactics() const {
    return call_method<std::vector<int32_t>>(python_->build, "get_valid_tactics");
  }

  std::unique_ptr<Capabilities> python_;
  Identity identity_;
  int32_t input_count_ = 0;
  int32_t output_count_ = 0;
};

class PythonCreator final : public IPluginCreatorV3One {
 public:
  explicit PythonCreator(nb::handle creator)
      : creator_(nb::borrow(creator)),
        identity_(creator, "name"),
        fields_(fields_from(creator.attr("field_names"), storage_)) {}

  const char* getPluginName() const override { return identity_.name.c_str(); }
  const char* getPluginVersion() const override { return identity_.version.c_str(); }
  const char* getPluginNamespace() const override { return identity_.space.c_str(); }
  const PluginFieldCollection* getFieldNames() override { return fields_; }
  IPluginV3* createPlugin(const char* name, const PluginFieldCollection* fields, TensorRTPhase phase) override {
    return in_python(
        [&] { return adapt_plugin(creator_.attr("create_plugin")(name, to_python(fields), to_python(phase))); });
  }

 private:
  nb::object creator_;
  Identity identity_;
  Call storage_;
  const PluginFieldCollection* fields_;
};

}  // namespace

IPluginV3* adapt_plugin(nb::handle plugin) { return plugin.is_none() ? nullptr : new PythonPlugin(plugin); }

IPluginCreatorV3One* adapt_creator(nb::handle creator) { return new PythonCreator(creator); }

}  // namespace nvinfer1::python
