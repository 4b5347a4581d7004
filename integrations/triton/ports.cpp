#include "triton/ports.hpp"

#include <map>

namespace ingot::integrations::triton {

TRITONSERVER_DataType triton_type(DataType type) {
  static const std::map<DataType, const char*> names = {
      {INGOT_BOOL, "BOOL"},     {INGOT_UINT8, "UINT8"},  {INGOT_UINT16, "UINT16"}, {INGOT_UINT32, "UINT32"},
      {INGOT_UINT64, "UINT64"}, {INGOT_INT8, "INT8"},    {INGOT_INT16, "INT16"},   {INGOT_INT32, "INT32"},
      {INGOT_INT64, "INT64"},   {INGOT_FLOAT16, "FP16"}, {INGOT_BFLOAT16, "BF16"}, {INGOT_FLOAT32, "FP32"},
      {INGOT_FLOAT64, "FP64"}};
  const auto name = names.find(type);
  if (name == names.end()) fail("the back end cannot serve inputs or outputs of type ", type_name(type));
  return TRITONSERVER_StringToDataType(name->second);
}

std::vector<Port> ports_of(const std::vector<Value>& values) {
  std::vector<Port> ports;
  for (const Value& value : values) ports.push_back({value.name(), triton_type(value.type()), value.shape()});
  return ports;
}

}  // namespace ingot::integrations::triton
