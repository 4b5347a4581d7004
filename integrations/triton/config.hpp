#pragma once

#include <nlohmann/json.hpp>

#include "common/settings.hpp"
#include "triton/ports.hpp"

namespace ingot::integrations::triton {

/// A model's config.pbtxt, as the server has read it.
class Config {
 public:
  /// Throws if it asks for something that the back end does not do.
  explicit Config(TRITONBACKEND_Model* model);

  /// Empty unless it is given.
  std::string file_name() const { return json_.value("default_model_filename", ""); }
  /// 0 if requests have no batch axis.
  int64_t max_batch_size() const { return json_.value("max_batch_size", 0); }
  bool is_decoupled() const;
  /// The parameters, and those of a "tensorrt" accelerator, as onnxruntime's back end takes them.
  Entries entries() const;
  /// For the smallest batch and the largest, of the inputs whose other sizes are fixed.
  std::vector<NamedShapes> typical_shapes(const std::vector<Port>& inputs) const;

  /// Whether it says nothing of batches or tensors, and may be completed.
  bool leaves_batching_open() const;
  void use_default_batching();
  /// Adds what was left out, if the server allows that. Throws unless the whole then suits the ports.
  void complete(const Ports& ports);

 private:
  void add_missing(const char* side, const std::vector<Port>& ports);
  void require_suited(const char* side, const std::vector<Port>& ports) const;
  void publish() const;

  TRITONBACKEND_Model* model_;
  nlohmann::json json_;
};

}  // namespace ingot::integrations::triton
