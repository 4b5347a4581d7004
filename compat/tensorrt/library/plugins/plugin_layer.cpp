#include "plugins/plugins.hpp"

namespace nvinfer1::library {
namespace {

/// A plugin with no creator cannot be deserialised, but TensorRT runs it in the process that built the engine.
int64_t lend_for_good(const Plugin& plugin) { return (new Loan(plugin))->number(); }

ingot::Tensor state_of(const IPluginV2& plugin) {
  ingot::Tensor state(INGOT_UINT8, {static_cast<int64_t>(plugin.getSerializationSize())});
  if (state.bytes() > 0) plugin.serialize(state.data());
  return state;
}

/// Adds nodes for one plugin layer.
class PluginNodes {
 public:
  PluginNodes(Step& step, const Plugin& plugin, std::string space)
      : step_(step),
        plugin_(plugin),
        type_(or_empty(plugin->getPluginType())),
        version_(or_empty(plugin->getPluginVersion())),
        space_(std::move(space)) {
    register_plugin_operator(type_);
  }

  /// Tries the inputs' own types first, and then those that plugins usually take. Leaves them as they were taken.
  Values add_draft(Values& inputs) {
    const Loan loan(plugin_);
    std::exception_ptr first_failure;
    for (const ingot::DataType floats : {0, +INGOT_FLOAT32, +INGOT_FLOAT16}) {
      Values tried = inputs;
      for (Value& input : tried) {
        if (floats && is_float(input.type())) input = step_.cast(input, floats);
        if (floats && input.type() == INGOT_INT64) input = step_.cast(input, INGOT_INT32);
      }
      try {
        Values outputs = add(tried, {plugin_attribute::loan, loan.number()});
        inputs = tried;
        return outputs;
      } catch (const ingot::Error&) {
        if (!first_failure) first_failure = std::current_exception();
      }
    }
    std::rethrow_exception(first_failure);
  }

  /// A plugin's state is complete only once it has been told its outputs, so those come from a draft.
  Values add_final(const Values& inputs, const Values& drafted) {
    Ports ports(*plugin_, inputs.size(), step_.max_batch());
    bool is_known = true;
    for (const Values* values : {&inputs, &drafted}) {
      for (const Value& value : *values) {
        ports.add(value.type(), value.shape());
        is_known &= is_static(value.shape());
      }
    }
    if (is_known || !is_dynamic(*plugin_)) static_cast<detail::PluginBridge&>(*plugin_).bridgeConfigure(ports.view());
    if (find_creator(type_, version_, space_)) return add(inputs, {plugin_attribute::state, state_of(*plugin_)});
    warn(step_.node().network,
         text("The plugin ", quote(type_), " has no registered creator, so its engine runs only in this process"));
    return add(inputs, {plugin_attribute::loan, lend_for_good(plugin_)});
  }

 private:
  Values add(const Values& inputs, const Attribute& source) {
    const Attributes attributes = {source,
                                   {plugin_attribute::version, version_},
                                   {plugin_attribute::space, space_},
                                   {plugin_attribute::max_batch, step_.max_batch()}};
    return step_.add({type_, attributes, plugin_domain}, inputs, step_.node().outputs.size());
  }

  Step& step_;
  Plugin plugin_;
  std::string type_;
  std::string version_;
  std::string space_;
};

}  // namespace

Plugin own_plugin(IPluginV2* made, const char* how) {
  require(made, "the plugin's ", how, " gave null");
  return {made, [](IPluginV2* plugin) { plugin->destroy(); }};
}

Values lower_plugin(Step& step) {
  const auto& [original, space] = dynamic_cast<const PluginHolder&>(*step.node().layer);
  Values inputs = step.inputs();
  for (Value& input : inputs) input = step.batched(input);
  if (auto node = stock_node(*original)) return step.add(std::move(*node), inputs, step.node().outputs.size());

  // Configuring changes a plugin, and the network may be built again.
  PluginNodes nodes(step, step.is_draft() ? original : own_plugin(original->clone(), "clone"), space);
  const Values drafted = nodes.add_draft(inputs);
  return step.is_draft() ? drafted : nodes.add_final(inputs, drafted);
}

}  // namespace nvinfer1::library
