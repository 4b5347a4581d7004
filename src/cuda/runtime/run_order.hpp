#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cuda/runtime/gpu.hpp"

namespace ingot::cuda {

/// Keeps one context's runs in order whatever their streams, and hands captured runs' memory to their graphs. Its
/// functions are those of Queue.
class RunOrder {
 public:
  using Used = std::vector<std::shared_ptr<const void>>;

  explicit RunOrder(Gpu& gpu);
  ~RunOrder();
  RunOrder(const RunOrder&) = delete;
  RunOrder& operator=(const RunOrder&) = delete;

  uint64_t begin_run(Handle stream);
  void end_run(Handle stream, const Used& used) noexcept;
  void wait() const;

  bool is_capturing() const { return is_capturing_; }

 private:
  void keep_with_graph(const Used& used);

  Gpu* gpu_;
  Resource last_run_;
  /// None before the first run.
  std::optional<Handle> last_stream_;
  bool is_capturing_ = false;
  /// Null if the driver is older than CUDA 11.3, whose graphs can own nothing. Then `kept_` holds what they use.
  Handle capturing_graph_ = nullptr;
  Used kept_;
};

}  // namespace ingot::cuda
