#pragma once

#include <map>
#include <span>

#include "onnx/call.hpp"
#include "onnx/network.hpp"

namespace ingot::onnx {

/// One row of the table of ONNX operators, from which docs/reference/operators.md is made.
struct Operator {
  /// A function that returns one value, or several.
  class Importer {
   public:
    constexpr Importer(Value (*one)(Call&)) : one_(one) {}      // NOLINT(google-explicit-constructor)
    constexpr Importer(Values (*many)(Call&)) : many_(many) {}  // NOLINT(google-explicit-constructor)

    Values operator()(Call& call) const { return one_ ? Values{one_(call)} : many_(call); }

   private:
    Value (*one_)(Call&) = nullptr;
    Values (*many_)(Call&) = nullptr;
  };

  /// As `full_type` writes it. The domain * is any, since TensorRT finds a plugin by its type alone.
  std::string_view type;
  Importer importer;
  size_t most_inputs;
  /// Those of every opset, with spaces between. Any other is refused, so none is ever ignored by mistake.
  /// One that is listed as `name=value` is refused unless it has that value.
  std::string_view attributes;
  /// Limits, for the documentation.
  std::string_view note;

  bool is_plugin() const { return type.starts_with("*."); }
  Values import(Call& call) const;
};

inline constexpr size_t any_number = SIZE_MAX;

using Operators = std::span<const Operator>;

/// The families, each in its own file under operators/.
Operators activation_operators();
Operators attention_operators();
Operators bert_plugin_operators();
Operators control_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators experimental_operators();
Operators expert_operators();
Operators fused_operators();
Operators grouped_attention_operators();
Operators indexing_operators();
Operators low_bit_operators();
Operators matrix_operators();
Operators nms_plugin_operators();
Operators normalization_operators();
Operators onnxruntime_attention_operators();
Operators onnxruntime_operators();
Operators ordered_int8_operators();
Operators ordering_operators();
Operators packed_attention_operators();
Operators packing_operators();
Operators plugin_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators region_operators();
Operators resize_operators();
Operators sampling_operators();
Operators scattering_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators source_operators();
Operators stateful_operators();
Operators text_operators();
Operators window_operators();

const std::map<std::string_view, const Operator*>& all_operators();
/// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view type);
const Operator& require_operator(std::string_view domain, std::string_view type);

/// Adds another operator in place of the call's own. `type` is as `full_type` writes it.
Values import_as(Call& in, std::string_view type, const Values& inputs, const Attributes& attributes = {},
                 int64_t opset = newest_opset);

}  // namespace ingot::onnx
