#pragma once

#include <map>
#include <mutex>

#include "device.hpp"
#include "formula.hpp"

namespace ingot::cudnn {
class Program;
}

/// A cudnnHandle_t: a device, a stream, and the engines of the latest calls.
struct cudnnContext {
 public:
  cudnnContext();

  ingot::cudnn::Device& device() const { return *device_; }
  void run(const ingot::cudnn::Formula& formula);

  cudaStream_t stream = nullptr;

 private:
  struct Entry {
    std::shared_ptr<ingot::cudnn::Program> program;
    int64_t last_use = 0;
    bool is_captured = false;
  };

  Entry& entry_for(const ingot::cudnn::Recipe& recipe, bool is_capturing);

  std::unique_ptr<ingot::cudnn::Device> device_;
  std::mutex mutex_;
  std::map<ingot::cudnn::Recipe, Entry> entries_;
  int64_t uses_ = 0;
};
