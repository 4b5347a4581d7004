#pragma once

#include <cstdint>
#include <optional>

namespace ingot {

/// A fault that only a tensor's elements can show.
struct RunFailure {
  /// The numbers are those of cuda/kernels/common/checks.cuh.
  enum class Kind : uint8_t { none, bad_index, overflow };

  Kind kind = Kind::none;
  /// As `Call::work_id`.
  uint32_t work_id = 0;
  int64_t index = 0;
  int64_t size = 0;
};

/// Holds the first failure of a context's runs. It lies in host memory that the device can write, and a kernel fills it
/// with one store. So a run that succeeds never touches it, and looking at it needs no wait.
class alignas(16) RunStatus {
 public:
  bool has_failed() const { return code_ != 0; }

  void report(const RunFailure& failure) {
    if (has_failed()) return;
    index_ = failure.index;
    size_ = static_cast<uint32_t>(failure.size);
    code_ = failure.work_id << kind_bits | static_cast<uint32_t>(failure.kind);
  }

  /// Clears the status.
  std::optional<RunFailure> take() {
    const uint32_t code = code_;
    if (code == 0) return std::nullopt;
    const RunFailure failure = {static_cast<RunFailure::Kind>(code % (1 << kind_bits)), code >> kind_bits, index_,
                                size_};
    code_ = 0;
    return failure;
  }

 private:
  static constexpr int kind_bits = 2;

  volatile int64_t index_ = 0;
  volatile uint32_t size_ = 0;
  volatile uint32_t code_ = 0;
};

}  // namespace ingot
