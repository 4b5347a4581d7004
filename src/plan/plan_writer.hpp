#pragma once

#include "plan/plan.hpp"

namespace ingot {

/// Appends steps to a plan, and keeps the lifetimes of its buffers up to date.
class PlanWriter {
 public:
  /// `inputs` has the symbols that are known before a run starts.
  explicit PlanWriter(const Bindings& inputs);

  Plan& plan() { return plan_; }

  /// A buffer for the next step to write: in the arena if its size allows that, else in the pool.
  int add_temporary(const Dim& bytes);
  /// Each constant gets one buffer, however often it is asked for.
  int add_buffer(Buffer::Storage storage, int index, const Dim& bytes);

  /// `buffers` are those that must be alive at this step, or for one with blocks, until its end.
  void add_step(Step step, std::span<const int> buffers = {});
  /// Extends the segment of calls at the end of the block, if there is one.
  void add_call(Work work);
  void add_host_call(Work work);
  void add_copy(int from, int to);

  /// Returns the number of a new block, which takes the steps that `fill` adds.
  int add_block(const std::function<void()>& fill);

  /// Adds the scratch buffers that the routines of `tasks` ask for, and gives each buffer its final storage.
  Plan finish(std::span<const Task> tasks, std::vector<int> outputs, const Types& output_types);

 private:
  struct CallSite {
    int block;
    size_t step;
    size_t call;
    int time;
  };

  bool is_known_at_start(const Shape& dims) const;
  /// Keeps buffers alive until now, and moves the clock on.
  void touch(std::span<const int> buffers);

  Bindings inputs_;
  Plan plan_;
  int block_ = 0;
  int time_ = 0;
  int work_count_ = 0;
  std::vector<CallSite> call_sites_;
  std::map<int, int> constant_buffers_;
};

}  // namespace ingot
