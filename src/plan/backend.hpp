#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "graph/graph.hpp"
#include "plan/routine.hpp"
#include "plan/run_status.hpp"

// A back end has two halves. The Compiler makes the device's part of a plan, and needs no device. The Device runs it.
namespace ingot {

/// The work of one node, cut loose from its graph. Equal nodes share one Task.
struct Task {
  Op op;
  Types inputs;
  Types results;
  /// By input: whether it is fixed when the engine is loaded, as weights are.
  std::vector<bool> fixed;
  /// Made by the Compiler of a GPU. A host device needs none: it prepares `op` when the engine is loaded.
  Routine routine;
  /// Whether the run fails if this rounds a number that is too large for f16.
  bool checks_overflow = false;
  /// While the task is being compiled, this names the first layer that has it.
  std::string layer;
};

/// A compiler throws this if it has found no kernel for some work, and will lower that work differently the next time.
struct PlanAgain : std::exception {};

/// How many of a task's candidate kernels are timed on the device. The rest are judged by their estimates.
enum class Tuning : uint8_t {
  none,
  /// Only those that are likeliest to save much of a plan's time.
  quick,
  full,
};

/// The tasks that one plan has added.
struct PlanTasks {
  std::span<Task> tasks;
  /// By task: how often the plan calls it.
  std::span<const int> uses;
  /// It has a value for every symbol.
  Bindings hint;
  Tuning tuning = Tuning::none;
  /// These symbols depend on data, so their values in the hint are only guesses.
  std::vector<std::string> guessed;
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  /// What the plans are for: "reference", "cpu", or a GPU architecture such as "sm_90".
  virtual std::string target() const = 0;
  /// As `Device::is_host`.
  virtual bool is_for_host() const { return true; }

  /// The portable graph, rewritten and fused for this device. `hint` has a likely value for each input symbol; the
  /// result must be right for all others too. It makes no new large constants: weights that need packing are left as
  /// ops on constants, which the planner runs once, when the engine is loaded.
  virtual GraphPtr lower(const Graph& portable, const Bindings& hint) const = 0;

  /// Whether the device computes this node. If not, the reference does, on the host.
  virtual bool computes(const Node& node) const = 0;

  /// If it does, each suits the sizes of one plan. If not, plans share their tasks.
  virtual bool makes_routines() const { return false; }
  /// Fills in the routines of all plans at once, so that they compile in parallel.
  virtual void implement(std::span<const PlanTasks> plans, const Log& log) = 0;

  /// Lets matrix work on this type use tensor cores, which for f32 means TF32, and returns whether there are such.
  virtual bool use_tensor_cores(DType /*operands*/) { return false; }

  /// A task that has candidate kernels whose names match the pattern gets one of those.
  virtual void prefer_tactics(const std::string& /*pattern*/) {}
};

/// The caller's CUDA stream. Host devices ignore it.
using Stream = void*;

/// A Task made ready for one device. It is immutable, and shared between threads.
class LoadedTask {
 public:
  virtual ~LoadedTask() = default;
};

struct Call {
  const LoadedTask* task = nullptr;
  /// Inputs, results, then scratch buffers. Only a Write's result overlaps another operand. Some result is not empty.
  std::vector<void*> operands;
  /// Names the call in a RunFailure.
  uint32_t work_id = 0;
  /// Names it for a profiler.
  const Origins* origins = nullptr;
};

/// Runs one context's calls, and owns what that takes: scratch memory on the host, CUDA graphs on a GPU.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Where its calls report failures. It may outlive the queue.
  virtual const std::shared_ptr<RunStatus>& status() const = 0;

  /// Orders what follows after the last run, if that was on another stream. If the stream is being captured into a
  /// graph, returns a number for that capture, and otherwise 0.
  virtual uint64_t begin_run(Stream /*stream*/) { return 0; }
  /// Follows every `begin_run`. A graph that captured the run keeps `used` alive for as long as it can be replayed.
  virtual void end_run(Stream /*stream*/, const std::vector<std::shared_ptr<const void>>& /*used*/) noexcept {}
  /// Waits for the runs so far, but not for replays of captured ones.
  virtual void wait() {}
  /// Drops what it has kept about tasks, which may then be destroyed.
  virtual void forget_tasks() {}

  /// Runs the calls in order. `site` names this segment of the plan: the same site with the same bindings always has
  /// the same tasks, though the operands may move.
  virtual void run(const void* site, std::span<const Call> calls, const Bindings& bindings, Stream stream) = 0;

  /// Runs the calls, waits, and returns the milliseconds that each took.
  virtual std::vector<double> profile(std::span<const Call> calls, const Bindings& bindings, Stream stream) = 0;
};

enum class CopyKind : uint8_t { to_device, to_host, within_device };

class Device {
 public:
  virtual ~Device() = default;

  /// For people: "NVIDIA H100 80GB HBM3", "CPU (AVX2, 8 threads)".
  virtual std::string description() const = 0;
  /// As `Compiler::target`.
  virtual std::string target() const = 0;
  /// Whether its memory is the host's, and its work is finished when a call returns.
  virtual bool is_host() const = 0;
  /// Whether it can run a plan that was made for `target` and holds these tasks.
  virtual bool can_run(const std::string& target, std::span<const Task> tasks) const = 0;

  /// How many items of a batch to run at a time, if each takes this much working memory. 0 means all of them.
  virtual int64_t items_at_a_time(int64_t /*bytes_of_item*/) const { return 0; }

  /// A compiler that tunes on this device.
  virtual std::unique_ptr<Compiler> make_compiler(const Log& log) = 0;

  /// Calls code of the user's, which may use the device directly.
  virtual void make_current_for(const std::function<void()>& work) const { work(); }

  /// 256-byte aligned. Releasing it waits for the runs that have ended, and is safe after the Device is gone.
  virtual std::shared_ptr<void> allocate(int64_t bytes) = 0;
  /// Gives host memory that counts as the device's too. It suits a few bytes, whose copies would each cost a wait.
  virtual std::shared_ptr<void> allocate_mapped(int64_t bytes) { return allocate(bytes); }
  /// In stream order. Host memory may be reused, or read, as soon as this returns.
  virtual void copy(void* to, const void* from, int64_t bytes, CopyKind kind, Stream stream) = 0;
  /// Writes four bytes in stream order, without waiting.
  virtual void write_word(void* to, uint32_t word, Stream stream) = 0;
  /// A stream that no other waits for. The default stream would disturb another thread's capture.
  virtual std::shared_ptr<void> make_stream() { return nullptr; }
  virtual void synchronize(Stream stream) = 0;
  /// The milliseconds that the work which `enqueue` puts on the stream takes, for each of `repeats` calls in a row.
  virtual std::vector<double> time(const std::function<void()>& enqueue, int repeats, Stream stream) = 0;

  /// Whether `load` makes its own copy of this fixed input, whose elements the task then never reads.
  virtual bool packs(const Task& /*task*/, size_t /*input*/) const { return false; }
  /// `fixed_inputs` has, by input, the contents of each fixed one in device memory and null for the others. Those that
  /// it does not pack outlive the result.
  virtual std::unique_ptr<LoadedTask> load(const Task& task, std::span<const void* const> fixed_inputs) = 0;
  virtual std::unique_ptr<Queue> make_queue() = 0;
};

}  // namespace ingot
