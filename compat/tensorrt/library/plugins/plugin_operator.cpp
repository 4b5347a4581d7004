#include <algorithm>
#include <ingot/operators.hpp>
#include <mutex>
#include <random>

#include "gpu.hpp"
#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

namespace attribute = plugin_attribute;

struct Loans {
  std::mutex mutex;
  std::map<int64_t, Plugin> plugins;
};

/// Never destroyed: at exit, the CUDA runtime that plugins call may be gone.
Loans& loans() {
  static Loans& all = *new Loans;
  return all;
}

Plugin borrow(const ingot::Call& call) {
  const std::lock_guard lock(loans().mutex);
  const auto found = loans().plugins.find(call.integer(attribute::loan, 0));
  require(found != loans().plugins.end(),
          "the plugin had no creator when the engine was built: add REGISTER_TENSORRT_PLUGIN, and build it again");
  return found->second;
}

detail::PluginBridge& bridge(IPluginV2& plugin) { return plugin; }

/// As TensorRT's parser does: the creator gets the attributes that it lists, with integers 32 bits wide.
Plugin create_from_attributes(IPluginCreator& creator, const ingot::Call& call) {
  const PluginFieldCollection* listed = creator.getFieldNames();
  std::vector<PluginField> fields;
  std::vector<ingot::Tensor> narrowed;
  for (int32_t index = 0; listed && index < listed->nbFields; ++index) {
    const PluginField& wanted = listed->fields[index];
    if (!call.has(or_empty(wanted.name))) continue;
    const ingot::Array given = call.attribute(wanted.name);
    PluginField& field = fields.emplace_back(wanted.name, given.data(), wanted.type, given.count());
    if (given.type() == INGOT_STRING) {
      field = {wanted.name, given.data(), PluginFieldType::kCHAR, static_cast<int32_t>(given.bytes()) - 1};
    } else if (given.type() == INGOT_INT64 && wanted.type != PluginFieldType::kINT64) {
      const ingot::Tensor wide = ingot::Tensor::wrap(given.type(), given.shape(), given.data());
      field.data = narrowed.emplace_back(wide.convert(INGOT_INT32)).data();
      field.type = PluginFieldType::kINT32;
    } else if (given.type() == INGOT_FLOAT32) {
      field.type = PluginFieldType::kFLOAT32;
    }
  }
  const PluginFieldCollection all = {static_cast<int32_t>(fields.size()), fields.data()};
  return own_plugin(creator.createPlugin(creator.getPluginName(), &all), "createPlugin");
}

bool is_from_model(const ingot::Call& call) { return !call.has(attribute::state) && !call.has(attribute::loan); }

Plugin make_plugin(const std::string& type, const ingot::Call& call) {
  if (call.has(attribute::loan)) return own_plugin(borrow(call)->clone(), "clone");
  const std::string version = call.has(attribute::version) ? call.attribute(attribute::version).text() : "1";
  const std::string space = call.has(attribute::space) ? call.attribute(attribute::space).text() : "";
  IPluginCreator* creator = find_creator(type, version, space);
  require(creator, "no creator is registered for version ", quote(version), " of the plugin ", quote(type));
  if (is_from_model(call)) return create_from_attributes(*creator, call);
  const ingot::Array state = call.attribute(attribute::state);
  return own_plugin(creator->deserializePlugin(creator->getPluginName(), state.data(), state.bytes()),
                    "deserializePlugin");
}

class Expression final : public IDimensionExpr {
 public:
  Expression(ingot::Extent extent, std::optional<int64_t> number) : extent(extent) {
    mIsConstant = number.has_value();
    mValue = number.value_or(0);
  }

  ingot::Extent extent;
};

class Expressions final : public IExprBuilder {
 public:
  /// `zero` belongs to the rule.
  explicit Expressions(ingot::Extent zero) : zero_(zero) {}

  const Expression* keep(ingot::Extent extent) {
    return &all_.emplace_back(extent, extent.is_number() ? std::optional(extent.handle()) : std::nullopt);
  }

  const IDimensionExpr* constant(int64_t value) noexcept override {
    return &all_.emplace_back(value < 0 ? zero_ - -value : zero_ + value, value);
  }

  const IDimensionExpr* operation(DimensionOperation operation, const IDimensionExpr& left,
                                  const IDimensionExpr& right) noexcept override {
    try {
      return keep(combine(operation, extent_of(&left), extent_of(&right)));
    } catch (const ingot::Error&) {
      failure_ = std::current_exception();
      return &left;
    }
  }

  const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&,
                                          const IDimensionExpr& most) noexcept override {
    failure_ = std::make_exception_ptr(
        ingot::Error(INGOT_ERROR_UNSUPPORTED, "the sizes of a plugin's outputs cannot depend on data"));
    return &most;
  }

  ingot::Extent extent_of(const IDimensionExpr* expression) const {
    if (failure_) std::rethrow_exception(failure_);
    require(expression, "the plugin's getOutputDimensions left a size null");
    return static_cast<const Expression*>(expression)->extent;
  }

 private:
  static ingot::Extent combine(DimensionOperation operation, ingot::Extent a, ingot::Extent b) {
    switch (operation) {
      case DimensionOperation::kSUM: return a + b;
      case DimensionOperation::kPROD: return a * b;
      case DimensionOperation::kMAX: return max(a, b);
      case DimensionOperation::kMIN: return min(a, b);
      case DimensionOperation::kSUB: return a - b;
      case DimensionOperation::kEQUAL: return 1 - min(max(a, b) - min(a, b), 1);
      case DimensionOperation::kLESS: return min(max(a, b) - a, 1);
      case DimensionOperation::kFLOOR_DIV: return a / b;
      case DimensionOperation::kCEIL_DIV: return ceil_div(a, b);
    }
    fail("there is no such DimensionOperation");
  }

  ingot::Extent zero_;
  std::deque<Expression> all_;
  std::exception_ptr failure_;
};

ingot::Extents dynamic_output_sizes(IPluginV2DynamicExt& plugin, int32_t output, const ingot::Rule& rule) {
  Expressions expressions(rule.count(0) * 0);
  std::vector<DimsExprs> inputs(rule.input_count());
  for (size_t index = 0; index < inputs.size(); ++index) {
    for (const ingot::Extent size : rule.shape(index)) inputs[index].d[inputs[index].nbDims++] = expressions.keep(size);
  }
  const DimsExprs dims =
      plugin.getOutputDimensions(output, inputs.data(), static_cast<int32_t>(inputs.size()), expressions);
  require(dims.nbDims >= 0 && dims.nbDims <= Dims::MAX_DIMS, "the plugin's getOutputDimensions gave ", dims.nbDims,
          " axes");
  ingot::Extents sizes;
  for (int32_t axis = 0; axis < dims.nbDims; ++axis) sizes.push_back(expressions.extent_of(dims.d[axis]));
  return sizes;
}

ingot::Extents batched_output_sizes(IPluginV2& plugin, int32_t output, const ingot::Rule& rule, const Ports& ports) {
  ingot::Extents sizes = {rule.shape(0).front()};
  for (const int64_t size : shape_of(bridge(plugin).bridgeOutputDimensions(output, ports.view()))) {
    require(size >= 0, "the plugin's getOutputDimensions gave the size ", size);
    sizes.emplace_back(size);
  }
  return sizes;
}

Ports input_ports(const IPluginV2& plugin, const ingot::Call& call) {
  Ports ports(plugin, call.input_count(), call.integer(attribute::max_batch, 1));
  for (size_t index = 0; index < call.input_count(); ++index)
    ports.add(call.input(index).type(), call.input(index).shape());
  return ports;
}

void describe_outputs(const std::string& type, ingot::Rule& rule) {
  require(rule.input_count() > 0, "a plugin needs an input");
  const Plugin plugin = rule.has(attribute::loan) ? borrow(rule) : make_plugin(type, rule);
  const Ports inputs = input_ports(*plugin, rule);
  std::vector<DataType> input_types;
  for (size_t index = 0; index < rule.input_count(); ++index)
    input_types.push_back(tensorrt_type(rule.input(index).type()));

  Ports all = inputs;
  for (int32_t output = 0; output < plugin->getNbOutputs(); ++output) {
    const DataType output_type = bridge(*plugin).bridgeVersion() == PluginVersion::kV2
                                     ? input_types.front()
                                     : static_cast<IPluginV2Ext&>(*plugin).getOutputDataType(
                                           output, input_types.data(), static_cast<int32_t>(input_types.size()));
    const ingot::Extents sizes = is_dynamic(*plugin)
                                     ? dynamic_output_sizes(static_cast<IPluginV2DynamicExt&>(*plugin), output, rule)
                                     : batched_output_sizes(*plugin, output, rule, inputs);
    rule.add_output(ingot_type(output_type), sizes);
    all.add(ingot_type(output_type), ingot::detail::handles(sizes));
  }
  const detail::PluginPorts ports = all.view();
  for (int32_t position = 0; position < ports.inputs + ports.outputs; ++position) {
    require(bridge(*plugin).bridgeSupports(position, ports), "the plugin does not take tensor ", position, " as ",
            ingot::type_name(ingot_type(ports.all[position].type)),
            " in TensorFormat::kLINEAR, the one format that Ingot has");
  }
}

/// One context's copy of a plugin.
class Instance {
 public:
  Instance(const std::string& type, const ingot::Call& call)
      : plugin_(make_plugin(type, call)), ports_(*plugin_, 0, 1) {
    take_shapes(call, is_from_model(call));
    const int32_t status = plugin_->initialize();
    require(status == 0, "the plugin's initialize gave ", status);
    if (IPluginV2Ext* plugin = extended()) plugin->attachToContext(nullptr, nullptr, nullptr);
  }

  ~Instance() {
    if (IPluginV2Ext* plugin = extended()) plugin->detachFromContext();
    plugin_->terminate();
  }

  size_t workspace_bytes(const ingot::Call& call) {
    take_shapes(call, false);
    return bridge(*plugin_).bridgeWorkspaceSize(ports_.view());
  }

  /// After `workspace_bytes`.
  void launch(const ingot::Call& call) {
    buffers_.clear();
    for (const ingot::Array& array : arrays_of(call)) buffers_.push_back(array.data());
    enqueue(call, call.workspace(), static_cast<cudaStream_t>(call.stream()));
  }

  /// Calibration runs on the host even where there is a GPU, and there the plugin still expects that GPU's memory.
  void compute_on_host(const ingot::Call& call) {
    const std::optional<Gpu> gpu = Gpu::current();
    if (gpu) return gpu->within([&] { compute_through(*gpu, call); });
    const ingot::Tensor workspace(INGOT_UINT8, {static_cast<int64_t>(workspace_bytes(call))});
    buffers_.clear();
    for (const ingot::Array& array : arrays_of(call)) buffers_.push_back(array.data());
    enqueue(call, workspace.data(), nullptr);
  }

 private:
  static std::vector<ingot::Array> arrays_of(const ingot::Call& call) {
    std::vector<ingot::Array> arrays;
    for (size_t index = 0; index < call.input_count(); ++index) arrays.push_back(call.input(index));
    for (size_t index = 0; index < call.output_count(); ++index) arrays.push_back(call.output(index));
    return arrays;
  }

  IPluginV2Ext* extended() const {
    return bridge(*plugin_).bridgeVersion() == PluginVersion::kV2 ? nullptr : static_cast<IPluginV2Ext*>(plugin_.get());
  }

  void take_shapes(const ingot::Call& call, bool configure) {
    std::vector<Shape> shapes;
    for (const ingot::Array& array : arrays_of(call)) shapes.push_back(array.shape());
    if (shapes == shapes_) return;
    ports_ = input_ports(*plugin_, call);
    for (size_t index = 0; index < call.output_count(); ++index)
      ports_.add(call.output(index).type(), call.output(index).shape());
    shapes_ = std::move(shapes);
    if (configure || is_dynamic(*plugin_)) bridge(*plugin_).bridgeConfigure(ports_.view());
  }

  void compute_through(const Gpu& gpu, const ingot::Call& call) {
    const std::vector<ingot::Array> arrays = arrays_of(call);
    std::vector<std::shared_ptr<void>> memory = {gpu.allocate(workspace_bytes(call))};
    buffers_.clear();
    for (const ingot::Array& array : arrays) buffers_.push_back(memory.emplace_back(gpu.allocate(array.bytes())).get());
    for (size_t index = 0; index < call.input_count(); ++index)
      gpu.upload(buffers_[index], arrays[index].data(), arrays[index].bytes());
    enqueue(call, memory.front().get(), nullptr);
    for (size_t index = call.input_count(); index < arrays.size(); ++index) {
      gpu.download(arrays[index].data(), buffers_[index], arrays[index].bytes());
    }
  }

  void enqueue(const ingot::Call& call, void* workspace, cudaStream_t stream) {
    const auto batch = static_cast<int32_t>(shapes_.front().empty() ? 1 : shapes_.front().front());
    const int32_t status = bridge(*plugin_).bridgeEnqueue(
        ports_.view(), {batch, buffers_.data(), buffers_.data() + call.input_count(), workspace, stream});
    require(status == 0, "the plugin's enqueue gave ", status);
  }

  Plugin plugin_;
  Ports ports_;
  std::vector<Shape> shapes_;
  std::vector<void*> buffers_;
};

}  // namespace

Loan::Loan(Plugin plugin) {
  std::random_device entropy;
  number_ = std::uniform_int_distribution<int64_t>()(entropy);
  const std::lock_guard lock(loans().mutex);
  loans().plugins[number_] = std::move(plugin);
}

Loan::~Loan() {
  const std::lock_guard lock(loans().mutex);
  loans().plugins.erase(number_);
}

bool is_dynamic(const IPluginV2& plugin) {
  return static_cast<const detail::PluginBridge&>(plugin).bridgeVersion() == PluginVersion::kV2_DYNAMICEXT;
}

void Ports::add(ingot::DataType type, Shape shape) {
  for (int64_t& size : shape) size = std::max<int64_t>(size, INGOT_DYNAMIC);
  if (hides_batch_) {
    require(!shape.empty(), "the plugin needs tensors whose first axis is the batch");
    if (ports_.empty()) max_batch_ = std::max(max_batch_, shape.front());
    shape.erase(shape.begin());
    require(is_static(shape), "only an IPluginV2DynamicExt can take dynamic sizes");
  }
  ports_.push_back({dims_of(shape), tensorrt_type(type)});
}

detail::PluginPorts Ports::view() const {
  return {ports_.data(), input_count_, static_cast<int32_t>(ports_.size()) - input_count_,
          static_cast<int32_t>(max_batch_)};
}

void register_plugin_operator(const std::string& type) {
  ingot::register_operator(
      ingot::Operator("", type, [type](ingot::Rule& rule) { describe_outputs(type, rule); })
          .any_domain()
          .instance([type](const ingot::Call& call) { return std::make_shared<Instance>(type, call); })
          .workspace([](const ingot::Call& call) { return call.instance<Instance>().workspace_bytes(call); })
          .launch([](const ingot::Call& call) { call.instance<Instance>().launch(call); })
          .host([](const ingot::Call& call) { call.instance<Instance>().compute_on_host(call); }));
}

}  // namespace nvinfer1::library
