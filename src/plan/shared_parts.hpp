#pragma once

#include <map>
#include <unordered_map>

#include "plan/plan.hpp"

namespace ingot {

/// Whether the task is the same work at every shape.
bool is_static(const Task& task);

/// Adds to the parts of a PlanSet that its plans share, and keeps each thing once.
class SharedParts {
 public:
  explicit SharedParts(PlanSet& set) : set_(&set) {}

  int add_task(Task task);
  int add_host_task(Task task);
  int add_constant(const Tensor& value);
  int add_weight(const std::string& name, const Type& type);
  bool has_weights() const { return !weights_by_name_.empty(); }
  /// Returns the constants that a static task makes from the constants `inputs`.
  std::vector<int> add_packing(Task task, const std::vector<int>& inputs, const Origins& origins);

  /// Ends the tasks of one plan. A routine that suits only some sizes is not offered to the next.
  void end_plan(const Bindings& hint, Tuning tuning, const std::vector<std::string>& guessed, bool has_routines);
  /// Has the compiler implement the tasks of all plans.
  void implement(Compiler& compiler, const Log& log);

  const PlanSet& set() const { return *set_; }

 private:
  int add_packed(const Dim& bytes);

  PlanSet* set_;
  struct EndedPlan {
    size_t task_count = 0;
    Bindings hint;
    Tuning tuning = Tuning::none;
    std::vector<std::string> guessed;
  };
  std::vector<EndedPlan> plans_;
  std::vector<int> uses_;
  std::unordered_multimap<uint64_t, int> tasks_by_hash_;
  std::unordered_multimap<uint64_t, int> constants_by_hash_;
  std::map<std::string, int> weights_by_name_;
  std::map<std::pair<int, std::vector<int>>, std::vector<int>> packed_results_;
};

}  // namespace ingot
