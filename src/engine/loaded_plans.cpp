#include "engine/loaded_plans.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/file.hpp"
#include "engine/custom_calls.hpp"
#include "plan/arena.hpp"

namespace ingot {
namespace {

void* offset_by(const std::shared_ptr<void>& memory, int64_t bytes) {
  return static_cast<std::byte*>(memory.get()) + bytes;
}

}  // namespace

LoadedPlans::LoadedPlans(const PlanSet& set, Device& device)
    : set_(&set), device_(&device), constants_(set.constants.size()) {
  pack_weights(place_constants());
  device.synchronize(nullptr);
  load_tasks();
}

bool LoadedPlans::lies_in_place(const Fixed& constant) const {
  return device_->is_host() && !constant.packed && constant.bytes > 0 && is_aligned(constant.value.bytes().data());
}

void LoadedPlans::upload(int constant) {
  const Fixed& fixed = set_->constants[constant];
  if (lies_in_place(fixed)) {
    constants_[constant] = fixed.value.bytes().data();
  } else if (!fixed.packed && fixed.bytes > 0) {
    device_->copy(constants_[constant], fixed.value.bytes().data(), fixed.bytes, CopyKind::to_device, nullptr);
    evict_pages(fixed.value.bytes());
  }
}

std::vector<bool> LoadedPlans::place_constants() {
  std::vector<bool> stays(constants_.size());
  for (const Plan& plan : set_->plans) {
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.home == Buffer::Home::constant && buffer.is_used) stays[buffer.index] = true;
    }
  }

  Ints offsets(stays.size());
  int64_t room = 0;
  for (size_t i = 0; i < stays.size(); ++i) {
    if (!stays[i]) continue;
    const Fixed& constant = set_->constants[i];
    constant_bytes_ += constant.bytes;
    if (constant.bytes > 0 && !lies_in_place(constant))
      offsets[i] = std::exchange(room, room + aligned(constant.bytes));
  }
  memory_ = device_->allocate(std::max(room, arena_alignment));
  for (int i = 0; i < std::ssize(stays); ++i) {
    if (!stays[i]) continue;
    constants_[i] = offset_by(memory_, offsets[i]);
    upload(i);
  }
  return stays;
}

// What only packings read is on the device from its first use to its last, in memory that is given back at the end.
void LoadedPlans::pack_weights(const std::vector<bool>& stays) {
  const std::vector<Packing>& packings = set_->packings;
  if (packings.empty()) return;
  std::vector<Tenant> tenants(stays.size(), {0, {-1, -1}});
  for (int time = 0; time < std::ssize(packings); ++time) {
    for (const int operand : packings[time].operands) {
      Tenant& tenant = tenants[operand];
      if (tenant.lifetime.first < 0) tenant.lifetime.first = time;
      tenant.lifetime.last = time;
      if (!stays[operand] && !lies_in_place(set_->constants[operand])) tenant.bytes = set_->constants[operand].bytes;
    }
  }
  const Layout layout = lay_out(tenants);
  const std::shared_ptr<void> workspace = device_->allocate(std::max(layout.bytes, arena_alignment));

  std::map<int, std::unique_ptr<LoadedTask>> loaded;
  const std::unique_ptr<Queue> queue = device_->make_queue();
  for (const Packing& packing : packings) {
    const Task& task = set_->tasks[packing.task];
    std::unique_ptr<LoadedTask>& ready = loaded[packing.task];
    if (!ready) ready = device_->load(task, std::vector<const void*>(task.inputs.size()));
    Call call{ready.get()};
    for (const int operand : packing.operands) {
      if (constants_[operand] == nullptr) {
        constants_[operand] = offset_by(workspace, layout.offsets[operand]);
        upload(operand);
      }
      call.operands.push_back(constants_[operand]);
    }
    const auto has_elements = [](const Type& type) { return type.count() != 0; };
    if (std::any_of(task.results.begin(), task.results.end(), has_elements))
      queue->run(&packing, {&call, 1}, {}, nullptr);
  }
  device_->synchronize(nullptr);
  for (size_t i = 0; i < stays.size(); ++i) {
    if (!stays[i]) constants_[i] = nullptr;
  }
}

void LoadedPlans::load_tasks() {
  std::map<std::pair<int, std::vector<const void*>>, const LoadedTask*> loaded;
  const auto load = [&](const Plan& plan, const Work& work, const Task& task) {
    std::vector<const void*> fixed_inputs(task.inputs.size());
    for (size_t i = 0; i < fixed_inputs.size(); ++i) {
      if (task.fixed[i]) fixed_inputs[i] = constants_[plan.buffers[work.operands[i]].index];
    }
    const LoadedTask*& ready = loaded[{work.task, fixed_inputs}];
    if (ready != nullptr) return ready;
    ready = tasks_.emplace_back(device_->load(task, fixed_inputs)).get();
    // A host device has by now packed the weights that it will read in full.
    for (size_t i = 0; i < fixed_inputs.size() && device_->is_host(); ++i) {
      if (task.fixed[i]) evict_pages(set_->constants[plan.buffers[work.operands[i]].index].value.bytes());
    }
    return ready;
  };
  for (const Plan& plan : set_->plans) {
    std::vector<const LoadedTask*>& tasks = tasks_by_plan_.emplace_back();
    for (const WorkItem& item : list_work(*set_, plan)) {
      try {
        tasks.push_back(item.on_host ? tasks_.emplace_back(load_custom_task(*item.task, *device_)).get()
                                     : load(plan, *item.work, *item.task));
      } catch (const Error& error) {
        throw error.within(place_of(item.work->origins));
      }
    }
  }
}

}  // namespace ingot
