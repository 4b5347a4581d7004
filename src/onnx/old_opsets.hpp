#pragma once

#include "onnx/call.hpp"

namespace ingot::onnx {

/// The importers know each operator from this opset on.
inline constexpr int64_t oldest_imported_opset = 7;

/// Respells a node of opsets 1 to 6 as opset 7 has it. `inputs` and `attributes` start as copies of the call's.
void upgrade_old_node(Call& in, std::string_view type, Values& inputs, Attributes& attributes);

}  // namespace ingot::onnx
