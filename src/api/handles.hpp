#pragma once

#include <deque>
#include <string>
#include <vector>

#include "api/boundary.hpp"
#include "engine/runtime/context.hpp"
#include "generation/decoder.hpp"
#include "onnx/network.hpp"

// What lies behind the opaque handles of ingot.h.

struct ingot_buffer {
  std::string bytes;
};

struct ingot_tensor {
  ingot::Tensor tensor;
};

struct ingot_value {
  /// `value` is null for an input or output of an engine.
  ingot_value(std::string name, ingot::Type type, ingot::Value value = {}, const ingot_network* network = nullptr);

  std::string name;
  ingot::Type type;
  ingot::Value value;
  const ingot_network* network;
  ingot::Ints shape;
  std::vector<std::string> size_texts;
};

namespace ingot::api {

/// A deque, so that the caller's pointers stay valid as it grows.
using ValueList = std::deque<ingot_value>;

inline const ingot_value* value_at(const ValueList& values, size_t index) {
  return index < values.size() ? &values[index] : nullptr;
}

DType checked_dtype(ingot_dtype dtype);
Ints given_shape(const int64_t* shape, size_t rank);
/// With elements of its own, since the caller may go on to change or free the handle's.
Tensor copy_of(const ingot_tensor* tensor);

/// If reading a file failed because it is of another kind altogether, throws an error that says which.
void explain_if_foreign(std::span<const std::byte> file, std::string_view name);

/// `callback` may be null.
std::function<void(Severity, const std::string&)> log_through(ingot_log_callback callback, void* user);

/// As ingot_engine_device.
std::string kind_of_device(const Device* device);

}  // namespace ingot::api

struct ingot_node {
  std::string type;
  ingot::Attributes attributes;
  ingot::OperatorOptions options;
};

struct ingot_network {
  ingot::Network network;
  ingot::ModelSummary summary;
  ingot::api::ValueList inputs;
  ingot::api::ValueList outputs;
  ingot::api::ValueList others;
};

struct ingot_options {
  ingot::BuildOptions build;
  bool replan = true;
  ingot::Log log;
  ingot::generation::GenerationLimits generation;
};

struct ingot_engine {
  explicit ingot_engine(ingot::Engine built);

  ingot::Engine engine;
  ingot::api::ValueList inputs;
  ingot::api::ValueList outputs;
  ingot::api::ValueList weights;
  std::vector<ingot::Ints> default_shapes;
  std::string device;
};

struct ingot_context {
  explicit ingot_context(const ingot::Engine& engine) : context(engine), is_state(engine.outputs().size()) {}

  ingot::Context context;
  ingot::OutputAllocator allocator;
  /// By output.
  std::vector<bool> is_state;
};
