#include "onnx/operators.hpp"

#include "onnx/model.hpp"
#include "onnx/old_opsets.hpp"
#include "onnx/scope.hpp"
#include "onnx/strings.hpp"

namespace ingot::onnx {
namespace {

void check_attribute(const Operator& row, const Call& call, const std::string& name) {
  const std::string listed = text(" {} ", row.attributes);
  // As in onnx.checker, names that start with two underscores are tools' own notes.
  if (name.starts_with("__") || listed.find(" " + name + " ") != std::string::npos) return;
  if (row.is_plugin() && (name == "plugin_version" || name == "plugin_namespace")) return;
  const size_t entry = listed.find(" " + name + "=");
  require(entry != std::string::npos, "it has no attribute {}; it takes {}", quote(name),
          row.attributes.empty() ? "none" : row.attributes);

  const size_t start = entry + name.size() + 2;
  const std::string supported = listed.substr(start, listed.find(' ', start) - start);
  const bool is_word = std::holds_alternative<std::string>(call.attributes().at(name));
  const std::string given = is_word ? call.word(name) : std::to_string(call.integer(name));
  if (given == supported) return;
  fail(Fault::unsupported, "its attribute {} is {}, but only {} is supported; export the model without that option",
       name, is_word ? quote(given) : given, supported);
}

std::string_view advice_for_missing(std::string_view domain, std::string_view type) {
  if (domain == "com.microsoft" && (type.ends_with("Search") || type == "Sampling")) {
    return "it holds a whole loop that generates text; export the decoder alone, and see docs/reference/generation.md";
  }
  if (domain == "ai.onnx.ml") {
    return "Ingot runs neural networks, and leaves out the trees and other classical models of ai.onnx.ml; run those "
           "with onnxruntime";
  }
  if (domain == "com.microsoft.nchwc") {
    return "onnxruntime writes it for one particular processor; use the original model, or save it at the level "
           "ORT_ENABLE_EXTENDED";
  }
  return "export it as those that docs/reference/operators.md lists, or give it as a custom operator";
}

}  // namespace

Values Operator::import(Call& call) const {
  // Exporters write out optional inputs that they leave empty, even those of a later version of the operator.
  Values inputs = call.inputs();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  Attributes upgraded;
  const bool is_old = call.opset() < oldest_imported_opset && type.find('.') == std::string_view::npos;
  if (is_old) {
    upgraded = call.attributes();
    upgrade_old_node(call, type, inputs, upgraded);
  }

  Call in = call.respelled(inputs, is_old ? upgraded : call.attributes(), call.opset());
  require(inputs.size() <= most_inputs, "expected at most {} inputs, but found {}", most_inputs, inputs.size());
  for (const auto& [name, value] : in.attributes()) check_attribute(*this, in, name);
  if (is_plugin()) call.scope().session().has_plugins = true;
  return needs_string_codes(*this, in) ? import_through_codes(*this, in) : importer(in);
}

const std::map<std::string_view, const Operator*>& all_operators() {
  static const auto table = [] {
    std::map<std::string_view, const Operator*> rows;
    for (const Operators family : {
             activation_operators(),    attention_operators(),
             bert_plugin_operators(),   control_operators(),
             detection_operators(),     elementwise_operators(),
             experimental_operators(),  expert_operators(),
             fused_operators(),         grouped_attention_operators(),
             indexing_operators(),      low_bit_operators(),
             matrix_operators(),        nms_plugin_operators(),
             normalization_operators(), onnxruntime_attention_operators(),
             onnxruntime_operators(),   ordered_int8_operators(),
             ordering_operators(),      packed_attention_operators(),
             packing_operators(),       plugin_operators(),
             quantization_operators(),  random_operators(),
             recurrent_operators(),     reduction_operators(),
             region_operators(),        resize_operators(),
             sampling_operators(),      scattering_operators(),
             sequence_operators(),      shape_operators(),
             signal_operators(),        source_operators(),
             stateful_operators(),      text_operators(),
             window_operators(),
         }) {
      for (const Operator& row : family) rows.emplace(row.type, &row);
    }
    return rows;
  }();
  return table;
}

const Operator* find_operator(std::string_view domain, std::string_view type) {
  for (const std::string_view where : {domain, std::string_view("*")}) {
    const auto found = all_operators().find(full_type(where, type));
    if (found != all_operators().end()) return found->second;
  }
  return nullptr;
}

const Operator& require_operator(std::string_view domain, std::string_view type) {
  const Operator* found = find_operator(domain, type);
  if (!found) fail(Fault::unsupported, "this operator is not supported; {}", advice_for_missing(domain, type));
  return *found;
}

Values import_as(Call& in, std::string_view type, const Values& inputs, const Attributes& attributes, int64_t opset) {
  Call call = in.respelled(inputs, attributes, opset);
  return all_operators().at(type)->import(call);
}

}  // namespace ingot::onnx
