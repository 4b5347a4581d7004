#pragma once

#include <map>
#include <set>

#include "plan/backend.hpp"

namespace ingot {

/// Behaves as a GPU does, with the reference doing the arithmetic. Its addresses crash the host if it follows them,
/// fresh memory holds rubbish, and every copy and call is checked against the back-end contract.
class FakeDevice : public Device {
 public:
  struct Counts {
    int allocations = 0;
    int copies = 0;
    /// Copies to the host and from it count too.
    int waits = 0;
    int segments = 0;
    int calls = 0;
    int compilers = 0;
  };

  struct Settings {
    std::string target = "fake";
    /// The names of ops that it leaves to the host.
    std::set<std::string, std::less<>> declined;
    /// The number of the one allocation that fails, from 1.
    int failing_allocation = 0;
    /// Calls do nothing.
    bool idle = false;
    /// The stream says that it is being captured, though calls still run at once.
    bool is_captured = false;
  };

  Settings settings;
  Counts counts;

  int64_t bytes_in_use() const;
  /// Where the host finds these bytes of the device's memory. Throws unless they lie in one allocation.
  std::byte* reach(const void* address, int64_t bytes) const;

  std::string description() const override { return "the " + settings.target + " GPU"; }
  std::string target() const override { return settings.target; }
  bool is_host() const override { return false; }
  bool can_run(const std::string& target, std::span<const Task> tasks) const override;
  std::unique_ptr<Compiler> make_compiler(const Log& log) override;
  std::shared_ptr<void> allocate(int64_t bytes) override;
  void copy(void* to, const void* from, int64_t bytes, CopyKind kind, Stream stream) override;
  void write_word(void* to, uint32_t word, Stream stream) override;
  void synchronize(Stream /*stream*/) override { ++counts.waits; }
  std::vector<double> time(const std::function<void()>& enqueue, int repeats, Stream stream) override;
  std::unique_ptr<LoadedTask> load(const Task& task, std::span<const void* const> fixed_inputs) override;
  std::unique_ptr<Queue> make_queue() override;

 private:
  using Blocks = std::map<uintptr_t, std::vector<std::byte>>;

  std::shared_ptr<Blocks> blocks_ = std::make_shared<Blocks>();
  uintptr_t next_address_ = uintptr_t{1} << 62;
};

/// The one kernel that all of a fake device's routines launch.
inline constexpr std::string_view fake_kernel_image = "the machine code of a fake kernel";

}  // namespace ingot
