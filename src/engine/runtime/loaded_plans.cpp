#include "engine/runtime/loaded_plans.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/file.hpp"
#include "engine/runtime/custom_calls.hpp"
#include "graph/checks.hpp"
#include "plan/arena.hpp"

namespace ingot {
namespace {

void* offset_by(const std::shared_ptr<void>& memory, int64_t bytes) {
  return static_cast<std::byte*>(memory.get()) + bytes;
}

/// The buffers that a plan reads whole, other than in its work.
std::vector<int> copied_buffers(const Plan& plan) {
  std::vector<int> buffers = plan.outputs;
  for (const Block& block : plan.blocks) {
    for (const Step& step : block) {
      if (const auto* copy = std::get_if<steps::Copy>(&step)) buffers.push_back(copy->from);
      if (const auto* append = std::get_if<steps::Append>(&step)) buffers.push_back(append->item);
      if (const auto* bind = std::get_if<steps::Bind>(&step)) buffers.push_back(bind->from);
    }
  }
  return buffers;
}

Tensor aligned_elements(const Tensor& value) {
  Tensor elements = value.transient();
  if (is_aligned(elements.bytes().data())) return elements;
  Tensor copy(value.dtype(), value.shape());
  std::ranges::copy(elements.bytes(), copy.bytes().begin());
  evict_pages(elements.bytes());
  return copy;
}

}  // namespace

LoadedPlans::LoadedPlans(const PlanSet& set, Device& device, size_t first_work_id)
    : set_(&set),
      device_(&device),
      stream_(device.make_stream()),
      is_only_packed_(find_only_packed()),
      constants_(set.constants.size()) {
  pack_weights(place_constants());
  stream_.reset();
  load_tasks();
  for (const auto& tasks : tasks_by_plan_)
    first_work_ids_.push_back(std::exchange(first_work_id, first_work_id + tasks.size()));
}

bool LoadedPlans::lies_in_place(const Fixed& constant) const {
  return device_->is_host() && !constant.packed && constant.bytes > 0 && !constant.value.is_deferred() &&
         is_aligned(constant.value.bytes().data());
}

std::vector<bool> LoadedPlans::find_only_packed() const {
  std::vector<bool> only_packed;
  for (const Fixed& constant : set_->constants) {
    only_packed.push_back(!constant.packed && !lies_in_place(constant) && constant.value.count() > 1);
  }
  for (const Packing& packing : set_->packings) {
    for (const int operand : packing.operands) only_packed[operand] = false;
  }
  for (const Plan& plan : set_->plans) {
    const auto is_read = [&](int buffer) {
      if (plan.buffers[buffer].storage == Buffer::Storage::constant) only_packed[plan.buffers[buffer].index] = false;
    };
    std::ranges::for_each(copied_buffers(plan), is_read);
    for (const auto& [work, task, on_host] : list_work(*set_, plan)) {
      for (size_t i = 0; i < task->inputs.size(); ++i) {
        if (on_host || !task->fixed[i] || !device_->packs(*task, i)) is_read(work->operands[i]);
      }
    }
  }
  return only_packed;
}

void LoadedPlans::upload(int constant) {
  const Fixed& fixed = set_->constants[constant];
  if (lies_in_place(fixed)) {
    constants_[constant] = fixed.value.bytes().data();
  } else if (!fixed.packed && fixed.bytes > 0) {
    const Tensor elements = fixed.value.transient();
    device_->copy(constants_[constant], elements.bytes().data(), fixed.bytes, CopyKind::to_device, stream_.get());
    evict_pages(elements.bytes());
  }
}

std::vector<bool> LoadedPlans::place_constants() {
  std::vector<bool> stays(constants_.size());
  for (const Plan& plan : set_->plans) {
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.storage == Buffer::Storage::constant && buffer.is_used) stays[buffer.index] = true;
    }
  }

  Ints offsets(stays.size());
  int64_t room = 0;
  int64_t blank_bytes = 0;
  for (size_t i = 0; i < stays.size(); ++i) {
    if (!stays[i]) continue;
    const Fixed& constant = set_->constants[i];
    constant_bytes_ += constant.bytes;
    if (is_only_packed_[i]) {
      blank_bytes = std::max(blank_bytes, constant.bytes);
    } else if (constant.bytes > 0 && !lies_in_place(constant)) {
      offsets[i] = std::exchange(room, room + aligned(constant.bytes));
    }
  }
  blank_ = Tensor(DType::u8, {blank_bytes});
  memory_ = device_->allocate(std::max(room, arena_alignment));
  for (int i = 0; i < std::ssize(stays); ++i) {
    if (!stays[i]) continue;
    constants_[i] = is_only_packed_[i] ? blank_.bytes().data() : offset_by(memory_, offsets[i]);
    if (!is_only_packed_[i]) upload(i);
  }
  return stays;
}

// What only packings read is on the device from its first use to its last, in memory that is given back at the end.
void LoadedPlans::pack_weights(const std::vector<bool>& stays) {
  const std::vector<Packing>& packings = set_->packings;
  if (packings.empty()) return;
  std::vector<Allocation> allocations(stays.size(), {0, {-1, -1}});
  for (int time = 0; time < std::ssize(packings); ++time) {
    for (const int operand : packings[time].operands) {
      Allocation& allocation = allocations[operand];
      if (allocation.lifetime.first < 0) allocation.lifetime.first = time;
      allocation.lifetime.last = time;
      if (!stays[operand] && !lies_in_place(set_->constants[operand]))
        allocation.bytes = set_->constants[operand].bytes;
    }
  }
  const ArenaLayout layout = lay_out(allocations);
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
      queue->run(&packing, {&call, 1}, {}, stream_.get());
  }
  device_->synchronize(stream_.get());
  if (const std::optional<RunFailure> failure = queue->status()->take())
    throw IndexError(failure->index, failure->size);
  for (size_t i = 0; i < stays.size(); ++i) {
    if (!stays[i]) constants_[i] = nullptr;
  }
}

std::unique_ptr<LoadedTask> LoadedPlans::load_task(const Task& task, const std::vector<int>& constants) const {
  std::vector<const void*> fixed_inputs(constants.size());
  std::vector<Tensor> on_host;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] < 0) continue;
    const Fixed& constant = set_->constants[constants[i]];
    const bool is_lent = is_only_packed_[constants[i]] || lies_in_place(constant);
    fixed_inputs[i] =
        is_lent ? on_host.emplace_back(aligned_elements(constant.value)).bytes().data() : constants_[constants[i]];
  }
  std::unique_ptr<LoadedTask> loaded = device_->load(task, fixed_inputs);
  for (const Tensor& elements : on_host) evict_pages(elements.bytes());
  return loaded;
}

void LoadedPlans::load_tasks() {
  std::map<std::pair<int, std::vector<int>>, const LoadedTask*> loaded;
  const auto load = [&](const Plan& plan, const Work& work, const Task& task) {
    std::vector<int> constants(task.inputs.size(), -1);
    for (size_t i = 0; i < constants.size(); ++i) {
      if (task.fixed[i]) constants[i] = plan.buffers[work.operands[i]].index;
    }
    const LoadedTask*& ready = loaded[{work.task, constants}];
    if (ready == nullptr) ready = tasks_.emplace_back(load_task(task, constants)).get();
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
