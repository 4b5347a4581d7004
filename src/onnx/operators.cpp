#include "onnx/operators.hpp"

#include "onnx/model.hpp"
#include "onnx/strings.hpp"

namespace ingot::onnx {

Values Operator::import(Call& call) const {
  require(call.input_count() <= most_inputs, "expected at most {} inputs, but found {}", most_inputs,
          call.input_count());
  for (const auto& [name, value] : call.attributes()) {
    // As in onnx.checker, names that start with two underscores are tools' own notes.
    const bool known = name.starts_with("__") || text(" {} ", attributes).find(" " + name + " ") != std::string::npos;
    require(known, "it has no attribute {}; it takes {}", quote(name), attributes.empty() ? "none" : attributes);
  }
  return needs_string_codes(*this, call) ? import_through_codes(*this, call) : importer(call);
}

const std::map<std::string_view, const Operator*>& all_operators() {
  static const auto table = [] {
    std::map<std::string_view, const Operator*> rows;
    for (const Operators family : {
             activation_operators(),    attention_operators(), control_operators(),      detection_operators(),
             elementwise_operators(),   fused_operators(),     indexing_operators(),     matrix_operators(),
             normalization_operators(), ordering_operators(),  quantization_operators(), random_operators(),
             recurrent_operators(),     reduction_operators(), resize_operators(),       sampling_operators(),
             scattering_operators(),    sequence_operators(),  shape_operators(),        signal_operators(),
             source_operators(),        window_operators(),    packing_operators(),      stateful_operators(),
             text_operators(),
         }) {
      for (const Operator& row : family) rows.emplace(row.type, &row);
    }
    return rows;
  }();
  return table;
}

const Operator* find_operator(std::string_view domain, std::string_view type) {
  const auto found = all_operators().find(full_type(domain, type));
  return found == all_operators().end() ? nullptr : found->second;
}

const Operator& require_operator(std::string_view domain, std::string_view type) {
  const Operator* found = find_operator(domain, type);
  if (!found) {
    fail(Fault::unsupported,
         "this operator is not supported; export it as those that docs/operators.md lists, or give it as a custom "
         "operator");
  }
  return *found;
}

}  // namespace ingot::onnx
