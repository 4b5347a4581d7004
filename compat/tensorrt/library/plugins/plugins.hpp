#pragma once

#include "network/lowering.hpp"

namespace nvinfer1::library {

using Plugin = std::shared_ptr<IPluginV2>;

/// Takes over what a plugin or a creator made, and throws if that is null. `how` names the call.
Plugin own_plugin(IPluginV2* made, const char* how);

struct PluginHolder {
  Plugin plugin;
  /// The namespace of the plugin that was given, which its clones need not keep.
  std::string space;
};

class PluginV2Layer final : public IPluginV2Layer, public PluginHolder {
 public:
  explicit PluginV2Layer(const IPluginV2& given)
      : PluginHolder{own_plugin(given.clone(), "clone"), or_empty(given.getPluginNamespace())} {}

  IPluginV2& getPlugin() noexcept override { return *plugin; }
};

Values lower_plugin(Step& step);

// In plugin_v3.cpp, which makes V3 plugins and their creators look like those of IPluginV2DynamicExt.

class PluginV3Layer final : public IPluginV3Layer, public PluginHolder {
 public:
  explicit PluginV3Layer(IPluginV3& given);

  IPluginV3& getPlugin() noexcept override;
};

std::unique_ptr<IPluginCreator> adapt_creator(IPluginCreatorV3One& creator);

// In plugin_operator.cpp.

/// A plugin layer's node has these attributes. A node of an ONNX model has the plugin's own fields.
namespace plugin_attribute {
inline constexpr const char* version = "plugin_version";
inline constexpr const char* space = "plugin_namespace";
inline constexpr const char* max_batch = "ingot_max_batch";
/// What the plugin serialised.
inline constexpr const char* state = "ingot_state";
/// In place of the state: the number of a Loan.
inline constexpr const char* loan = "ingot_loan";
}  // namespace plugin_attribute

/// While it lasts, nodes with its number use this very plugin for their shapes, and clones of it to run.
class Loan {
 public:
  explicit Loan(Plugin plugin);
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  /// Random, so that an engine from another process finds none.
  int64_t number() const { return number_; }

 private:
  int64_t number_;
};

/// Makes plugins of this type a custom operator of Ingot's, in every domain.
void register_plugin_operator(const std::string& type);

bool is_dynamic(const IPluginV2& plugin);

/// What a plugin is told of its tensors. All but an IPluginV2DynamicExt see them without their first axis.
class Ports {
 public:
  Ports(const IPluginV2& plugin, size_t input_count, int64_t max_batch)
      : hides_batch_(!is_dynamic(plugin)), input_count_(static_cast<int32_t>(input_count)), max_batch_(max_batch) {}

  /// Inputs come first. A negative size is a dynamic one.
  void add(ingot::DataType type, Shape shape);
  detail::PluginPorts view() const;

 private:
  bool hides_batch_;
  int32_t input_count_;
  int64_t max_batch_;
  std::vector<detail::PluginPort> ports_;
};

// In registry.cpp.

/// Prefers one in that namespace. Null if there is none.
IPluginCreator* find_creator(const std::string& type, const std::string& version, const std::string& space);

/// Ingot has its own operator for the plugins that such a creator makes.
void register_stock_creator(IPluginCreatorInterface& creator, const char* space);

// In stock_plugins.cpp.

/// If the plugin is a stock one, the node of Ingot's own operator.
std::optional<Operation> stock_node(const IPluginV2& plugin);

}  // namespace nvinfer1::library
