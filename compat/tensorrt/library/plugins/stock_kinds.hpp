#pragma once

#include "common.hpp"

namespace nvinfer1::library {

/// One of TensorRT's stock plugins. Its fields are the attributes of Ingot's operator of the same name.
struct StockKind {
  const char* type;
  /// The versions that are plugins of the V2 family, and those of the V3 family.
  std::vector<const char*> v2_versions;
  std::vector<const char*> v3_versions;
  int32_t outputs;
  /// A length of 1 means a single value, and 0 any number of them.
  std::vector<PluginField> fields;
};

const std::vector<StockKind>& stock_kinds();

}  // namespace nvinfer1::library
