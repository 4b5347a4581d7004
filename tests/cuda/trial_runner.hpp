#pragma once

#include <gtest/gtest.h>

#include "cuda/trials.hpp"

namespace ingot::cuda {

/// Runs a trial's kernels as an engine would: forward and backward, and while the kernels that write their inputs are
/// still running.
class TrialRunner {
 public:
  TrialRunner(Device& device, const Toolchain& toolchain, const Trial& trial);

  /// Makes elements of an input NaN. The results must stay as they were.
  void spoil(Value input, int64_t first, int64_t count);

  /// Holds the results against the reference's.
  testing::AssertionResult check(const Variation& variation, const std::vector<Launch>& launches);

 private:
  struct Operand {
    /// This is what it holds before a run. A result has guard bytes on both sides.
    std::vector<std::byte> contents;
    std::shared_ptr<void> memory;
    /// A slow kernel copies the contents from here.
    std::shared_ptr<void> source;
    std::unique_ptr<LoadedTask> slow_copy;
  };

  void add_operand(std::vector<std::byte> contents);
  void upload(void* to, std::span<const std::byte> bytes);
  void run(const LoadedTask& task, const std::vector<bool>& fixed, bool backward);
  testing::AssertionResult check_results();

  Device* device_;
  const Toolchain* toolchain_;
  const Trial* trial_;
  Bindings sizes_ = case_sizes();
  std::vector<Tensor> expected_;
  /// The inputs come first, and then the results.
  std::vector<Operand> operands_;
  std::vector<std::shared_ptr<void>> scratch_;
};

}  // namespace ingot::cuda
