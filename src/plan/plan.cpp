#include "plan/plan.hpp"

#include <algorithm>

namespace ingot {

std::string place_of(const Origins& origins) {
  return origins.empty() ? "a node with no name" : "node " + quote(origins.front());
}

std::vector<WorkItem> list_work(const PlanSet& set, const Plan& plan) {
  std::vector<WorkItem> items;
  for (const Block& block : plan.blocks) {
    for (const Step& step : block) {
      if (const auto* segment = std::get_if<steps::Calls>(&step)) {
        for (const Work& work : segment->calls) items.push_back({&work, &set.tasks.at(work.task), false});
      } else if (const auto* host = std::get_if<steps::Host>(&step)) {
        items.push_back({&host->work, &set.host_tasks.at(host->work.task), true});
      }
    }
  }
  const auto earlier = [](const WorkItem& a, const WorkItem& b) { return a.work->number < b.work->number; };
  std::sort(items.begin(), items.end(), earlier);
  return items;
}

}  // namespace ingot
