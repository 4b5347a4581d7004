#pragma once

#include <map>
#include <set>
#include <string>

#include "base/log.hpp"
#include "cuda/toolchain/architecture.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Remembers the fused work for which no kernel compiled. That work alone is lowered again, as for a card with no
/// tensor cores, whose kernels are plain C++ and so the most likely to get through a faulty NVRTC.
class Fallbacks {
 public:
  explicit Fallbacks(const Architecture& architecture);

  /// Throws the reason if the task has nothing simpler to fall back on.
  void add_failure(const Task& task, const std::string& reason);

  /// Replaces the work that has failed in a lowered graph.
  GraphPtr apply(const GraphPtr& lowered, const Bindings& hint);
  /// Warns of each layer that `apply` has newly replaced.
  void report(const Log& log);

  /// The architecture that a task's kernels are chosen for.
  const Architecture& architecture_for(const Task& task) const;

 private:
  GraphPtr replace_failed(const Graph& lowered, const Bindings& hint);

  const Architecture* full_;
  Architecture plain_;
  // Bodies are known by their text, since each plan lowers the graph anew.
  std::map<std::string, std::string> reasons_by_body_;
  std::set<std::string> plain_bodies_;
  /// Each with whether it has been logged.
  std::map<std::string, bool> warnings_;
};

}  // namespace ingot::cuda
