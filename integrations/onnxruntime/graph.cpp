#include "onnxruntime/graph.hpp"

#include <algorithm>

namespace ingot::integrations::ort {

Nodes nodes_of(const OrtGraph* graph) { return list(api->Graph_GetNumNodes, api->Graph_GetNodes, graph); }

Values inputs_of(const OrtNode* node) { return list(api->Node_GetNumInputs, api->Node_GetInputs, node); }

Values outputs_of(const OrtNode* node) { return list(api->Node_GetNumOutputs, api->Node_GetOutputs, node); }

Values operands_of(const OrtNode* node) {
  Values operands = inputs_of(node);
  const Values captured = list(api->Node_GetNumImplicitInputs, api->Node_GetImplicitInputs, node);
  operands.insert(operands.end(), captured.begin(), captured.end());
  std::erase(operands, nullptr);
  return operands;
}

Values results_of(const OrtNode* node) {
  Values results = outputs_of(node);
  std::erase(results, nullptr);
  return results;
}

std::string describe(const OrtNode* node) {
  std::string name = get(api->Node_GetName, node);
  if (const Values results = results_of(node); name.empty() && !results.empty()) name = name_of(results.front());
  return text("node ", quote(name), " (", get(api->Node_GetOperatorType, node), ')');
}

std::string name_of(const OrtValueInfo* value) { return value ? get(api->GetValueInfoName, value) : ""; }

bool is_constant(const OrtValueInfo* value) { return get(api->ValueInfo_IsConstantInitializer, value); }

std::optional<TensorType> type_of(const OrtValueInfo* value) {
  const OrtTypeInfo* type = nullptr;
  // This fails for a value whose type could not be inferred.
  const Owned<OrtStatus> failure(api->GetValueInfoTypeInfo(value, &type), api->ReleaseStatus);
  if (failure || !type || get(api->GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR) return std::nullopt;

  const OrtTensorTypeAndShapeInfo* tensor = get(api->CastTypeInfoToTensorInfo, type);
  const auto element = static_cast<DataType>(get(api->GetTensorElementType, tensor));
  if (!api->TensorTypeAndShape_HasShape(tensor)) return TensorType{element};
  const std::vector<const char*> names = list(api->GetDimensionsCount, api->GetSymbolicDimensions, tensor);
  return TensorType{element, list(api->GetDimensionsCount, api->GetDimensions, tensor), {names.begin(), names.end()}};
}

TensorView view_of(const OrtValue* tensor) {
  ONNXTensorElementDataType element = {};
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  check(api->GetTensorElementTypeAndShapeDataReference(tensor, &element, &sizes, &rank));
  if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) fail("the provider takes no tensors of strings");
  return {static_cast<DataType>(element), {sizes, sizes + rank}, get(api->GetTensorData, tensor)};
}

const OrtValue* input_of(const OrtKernelContext* call, size_t index) {
  const OrtValue* tensor = nullptr;
  check(api->KernelContext_GetInput(call, index, &tensor));
  return tensor;
}

OrtValue* output_of(OrtKernelContext* call, size_t index, const Shape& shape) {
  OrtValue* tensor = nullptr;
  check(api->KernelContext_GetOutput(call, index, shape.data(), shape.size(), &tensor));
  return tensor;
}

}  // namespace ingot::integrations::ort
