#pragma once

#include <map>
#include <mutex>

#include "common/device.hpp"
#include "triton/config.hpp"

namespace ingot::integrations::triton {

/// One version of a model in the repository.
class Model {
 public:
  /// Reads the file, and completes the configuration from it.
  explicit Model(TRITONBACKEND_Model* model);

  const Ports& ports() const { return ports_; }
  bool has_batches() const { return config_.max_batch_size() > 0; }
  bool joins_requests() const { return joins_requests_; }
  /// A language model is told by its decoupled responses.
  bool generates() const { return config_.is_decoupled(); }
  /// It puts the model's name before each line.
  const Options::Log& log() const { return log_; }

  /// The instances on one device share an engine, and so its weights.
  Engine engine_on(Device device) { return engine_for(device.name()); }
  Generator generator_on(Device device);

 private:
  void configure_for_batches();
  Options placed(Options options, const std::string& device) const;
  Engine make_engine(const std::string& device) const;
  Engine engine_for(const std::string& device);

  Config config_;
  Options::Log log_;
  std::string path_;
  Settings settings_;
  /// A generator's, where 0 is the default.
  int64_t max_batch_ = 0;
  int64_t step_tokens_ = 0;
  int64_t cache_tokens_ = 0;
  /// Of an ONNX file, until its first engine is built.
  std::optional<Network> network_;
  Ports ports_;
  bool joins_requests_ = false;
  std::mutex mutex_;
  std::map<std::string, Engine> engines_;
};

}  // namespace ingot::integrations::triton
