#include "engine/runtime/loaded_plans.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/file.hpp"
#include "engine/runtime/custom_calls.hpp"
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

LoadedPlans::LoadedPlans(const PlanSet& set, Device& device, const Weights& weights, size_t first_work_id,
                         const LoadedPlans* lender)
    : set_(&set), device_(&device), constants_(set.constants.size()) {
  for (const Plan& plan : set.plans) {
    first_work_ids_.push_back(std::exchange(first_work_id, first_work_id + list_work(set, plan).size()));
  }
  for (const auto& [name, weight] : weights) {
    if (weight.has_value()) continue;
    missing_weight_ = name;
    return;
  }
  for (const Fixed& constant : set.constants) {
    values_.push_back(constant.weight.empty() ? constant.value : weights.at(constant.weight).value);
  }
  packer_.emplace(set, device);
  is_only_packed_ = find_only_packed();
  if (lender != nullptr && !device.is_host()) borrow_constants(*lender);
  const std::vector<bool> wanted = place_constants();
  packer_->fill(wanted, constants_, values_);
  load_tasks();
  if (weights.empty()) packer_.reset();
}

LoadedPlans::Refit LoadedPlans::prepare_refit(const NamedTensors& changed) {
  Refit refit{values_, std::vector<void*>(constants_.size())};
  std::vector<bool> is_new(constants_.size());
  for (size_t i = 0; i < constants_.size(); ++i) {
    const auto found = changed.find(set_->constants[i].weight);
    is_new[i] = found != changed.end();
    if (is_new[i]) refit.values[i] = found->second;
  }
  packer_->mark_dependents(is_new);

  Ints offsets(constants_.size());
  int64_t room = 0;
  for (size_t i = 0; i < constants_.size(); ++i) {
    is_new[i] = is_new[i] && constants_[i] != nullptr;
    if (is_new[i]) offsets[i] = std::exchange(room, room + aligned(set_->constants[i].bytes));
  }
  refit.memory = device_->allocate(std::max(room, arena_alignment));
  std::vector<void*> addresses = constants_;
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (is_new[i]) addresses[i] = refit.addresses[i] = offset_by(refit.memory, offsets[i]);
  }
  refit.workspace = packer_->fill(is_new, addresses, refit.values);
  return refit;
}

void LoadedPlans::commit(Refit refit) {
  // Releasing memory is how a device waits for every context's runs.
  refit.workspace.reset();
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (refit.addresses[i] == nullptr) continue;
    device_->copy(constants_[i], refit.addresses[i], set_->constants[i].bytes, CopyKind::within_device,
                  packer_->stream());
  }
  device_->synchronize(packer_->stream());
  values_ = std::move(refit.values);
}

std::vector<bool> LoadedPlans::find_only_packed() const {
  std::vector<bool> only_packed(values_.size());
  for (int i = 0; i < std::ssize(values_); ++i) only_packed[i] = !lies_in_place(i) && values_[i].count() > 1;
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

void LoadedPlans::borrow_constants(const LoadedPlans& lender) {
  // A refit of the lender must not reach here.
  const auto is_lasting = [](const Fixed& constant) { return !constant.packed && constant.weight.empty(); };
  const auto key = [](const Fixed& constant) { return std::pair(constant.value.identity(), constant.bytes); };
  std::map<std::pair<const void*, int64_t>, void*> addresses;
  for (size_t i = 0; i < lender.constants_.size(); ++i) {
    const Fixed& constant = lender.set_->constants[i];
    if (lender.constants_[i] && is_lasting(constant) && !lender.is_only_packed_[i])
      addresses[key(constant)] = lender.constants_[i];
  }
  for (size_t i = 0; i < constants_.size(); ++i) {
    const auto found = addresses.find(key(set_->constants[i]));
    if (found != addresses.end() && is_lasting(set_->constants[i])) constants_[i] = found->second;
  }
  borrowed_memory_ = lender.memory_;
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
  for (int i = 0; i < std::ssize(stays); ++i) {
    if (!stays[i]) continue;
    const Fixed& constant = set_->constants[i];
    constant_bytes_ += constant.bytes;
    if (constants_[i] != nullptr) {
      stays[i] = false;
    } else if (is_only_packed_[i]) {
      blank_bytes = std::max(blank_bytes, constant.bytes);
    } else if (constant.bytes > 0 && !lies_in_place(i)) {
      offsets[i] = std::exchange(room, room + aligned(constant.bytes));
    }
  }
  blank_ = Tensor(DType::u8, {blank_bytes});
  memory_ = device_->allocate(std::max(room, arena_alignment));
  for (int i = 0; i < std::ssize(stays); ++i) {
    if (!stays[i]) continue;
    if (is_only_packed_[i] || lies_in_place(i)) {
      constants_[i] = (is_only_packed_[i] ? blank_ : values_[i]).bytes().data();
      stays[i] = false;
    } else {
      constants_[i] = offset_by(memory_, offsets[i]);
    }
  }
  return stays;
}

std::unique_ptr<LoadedTask> LoadedPlans::load_task(const Task& task, const std::vector<int>& constants) const {
  std::vector<const void*> fixed_inputs(constants.size());
  std::vector<Tensor> on_host;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] < 0) continue;
    const bool is_lent = is_only_packed_[constants[i]] || lies_in_place(constants[i]);
    fixed_inputs[i] = is_lent ? on_host.emplace_back(aligned_elements(values_[constants[i]])).bytes().data()
                              : constants_[constants[i]];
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
