#include "engine/runtime/packer.hpp"

#include <algorithm>
#include <ranges>

#include "base/file.hpp"
#include "graph/checks.hpp"
#include "plan/arena.hpp"

namespace ingot {
namespace {

std::span<const int> inputs_of(const Packing& packing, const PlanSet& set) {
  return std::span(packing.operands).first(set.tasks[packing.task].inputs.size());
}

/// Its scratch buffers are among them.
std::span<const int> results_of(const Packing& packing, const PlanSet& set) {
  return std::span(packing.operands).subspan(set.tasks[packing.task].inputs.size());
}

/// Gives room to the operands that have no address.
ArenaLayout lay_out_workspace(const std::vector<const Packing*>& packings, const PlanSet& set,
                              const std::vector<void*>& addresses) {
  std::vector<Allocation> allocations(addresses.size(), {0, {-1, -1}});
  for (int time = 0; time < std::ssize(packings); ++time) {
    for (const int operand : packings[time]->operands) {
      Allocation& allocation = allocations[operand];
      if (allocation.lifetime.first < 0) allocation.lifetime.first = time;
      allocation.lifetime.last = time;
      if (addresses[operand] == nullptr) allocation.bytes = set.constants[operand].bytes;
    }
  }
  return lay_out(allocations);
}

}  // namespace

bool Packer::lies_in_place(const Tensor& value) const {
  return device_->is_host() && value.count() > 0 && !value.is_deferred() && is_aligned(value.bytes().data());
}

void Packer::mark_dependents(std::vector<bool>& marked) const {
  for (const Packing& packing : set_->packings) {
    if (std::ranges::none_of(inputs_of(packing, *set_), [&](int input) -> bool { return marked[input]; })) continue;
    for (const int result : results_of(packing, *set_)) marked[result] = true;
  }
}

std::vector<const Packing*> Packer::choose_packings(std::vector<bool> wanted,
                                                    const std::vector<void*>& addresses) const {
  std::vector<const Packing*> chosen;
  for (const Packing& packing : std::views::reverse(set_->packings)) {
    if (std::ranges::none_of(results_of(packing, *set_), [&](int result) -> bool { return wanted[result]; })) continue;
    chosen.push_back(&packing);
    for (const int input : inputs_of(packing, *set_)) {
      if (addresses[input] == nullptr) wanted[input] = true;
    }
  }
  std::ranges::reverse(chosen);
  return chosen;
}

std::shared_ptr<void> Packer::fill(const std::vector<bool>& wanted, std::vector<void*> addresses,
                                   const std::vector<Tensor>& values) {
  for (size_t constant = 0; constant < values.size(); ++constant) {
    if (lies_in_place(values[constant])) {
      addresses[constant] = values[constant].bytes().data();
    } else if (wanted[constant]) {
      upload(values[constant], addresses[constant]);
    }
  }

  const std::vector<const Packing*> packings = choose_packings(wanted, addresses);
  const ArenaLayout layout = lay_out_workspace(packings, *set_, addresses);
  std::shared_ptr<void> workspace = device_->allocate(std::max(layout.bytes, arena_alignment));
  const std::unique_ptr<Queue> queue = device_->make_queue();
  for (const Packing* packing : packings) {
    for (const int operand : packing->operands) {
      if (addresses[operand] != nullptr) continue;
      addresses[operand] = static_cast<std::byte*>(workspace.get()) + layout.offsets[operand];
      upload(values[operand], addresses[operand]);
    }
    run(*packing, addresses, *queue);
  }
  device_->synchronize(stream());
  require_no_failure(*queue);
  return workspace;
}

void Packer::upload(const Tensor& value, void* address) const {
  if (value.count() == 0) return;
  const Tensor elements = value.transient();
  device_->copy(address, elements.bytes().data(), elements.byte_count(), CopyKind::to_device, stream());
  evict_pages(elements.bytes());
}

void Packer::run(const Packing& packing, const std::vector<void*>& addresses, Queue& queue) {
  const Task& task = set_->tasks[packing.task];
  if (std::ranges::all_of(task.results, [](const Type& type) { return type.count() == 0; })) return;
  std::unique_ptr<LoadedTask>& loaded = tasks_[packing.task];
  if (!loaded) loaded = device_->load(task, std::vector<const void*>(task.inputs.size()));
  Call call{loaded.get(), {}, static_cast<uint32_t>(&packing - set_->packings.data())};
  for (const int operand : packing.operands) call.operands.push_back(addresses[operand]);
  queue.run(&packing, {&call, 1}, {}, stream());
}

void Packer::require_no_failure(Queue& queue) const {
  const std::optional<RunFailure> failure = queue.status()->take();
  if (!failure) return;
  if (failure->kind == RunFailure::Kind::bad_index) throw IndexError(failure->index, failure->size);
  fail(Fault::invalid,
       "the weights of {} are too large for FP16: build the engine with them, or pin that layer to FP32",
       place_of(set_->packings.at(failure->work_id).origins));
}

}  // namespace ingot
