#include "plan/plan_writer.hpp"

#include <utility>

#include "plan/arena.hpp"
#include "plan/shapes.hpp"

namespace ingot {

PlanWriter::PlanWriter(const Bindings& inputs) : inputs_(inputs), plan_{.hint = inputs, .blocks = {Block()}} {}

bool PlanWriter::is_known_at_start(const Shape& dims) const { return is_bound(symbols_in(dims), inputs_); }

int PlanWriter::add_temporary(const Dim& bytes) {
  return add_buffer(is_known_at_start({bytes}) ? Buffer::Storage::arena : Buffer::Storage::pool, 0, bytes);
}

int PlanWriter::add_buffer(Buffer::Storage storage, int index, const Dim& bytes) {
  const int buffer = static_cast<int>(plan_.buffers.size());
  if (storage == Buffer::Storage::constant) {
    const auto [entry, is_new] = constant_buffers_.emplace(index, buffer);
    if (!is_new) return entry->second;
  }
  plan_.buffers.push_back({storage, index, bytes, {time_, time_}});
  return buffer;
}

void PlanWriter::touch(std::span<const int> buffers) {
  for (const int buffer : buffers) {
    plan_.buffers[buffer].lifetime.last = time_;
    plan_.buffers[buffer].is_used = true;
  }
  ++time_;
}

void PlanWriter::add_step(Step step, std::span<const int> buffers) {
  plan_.blocks[block_].push_back(std::move(step));
  touch(buffers);
}

void PlanWriter::add_call(Work work) {
  Block& block = plan_.blocks[block_];
  if (block.empty() || !std::holds_alternative<steps::Calls>(block.back())) block.emplace_back(steps::Calls{});
  std::vector<Work>& calls = std::get<steps::Calls>(block.back()).calls;
  call_sites_.push_back({block_, block.size() - 1, calls.size(), time_});
  touch(work.operands);
  work.number = work_count_++;
  calls.push_back(std::move(work));
}

void PlanWriter::add_host_call(Work work) {
  work.number = work_count_++;
  add_step(steps::Host{work}, work.operands);
}

void PlanWriter::add_copy(int from, int to) { add_step(steps::Copy{from, to}, std::array{from, to}); }

int PlanWriter::add_block(const std::function<void()>& fill) {
  const int outer = std::exchange(block_, static_cast<int>(plan_.blocks.size()));
  plan_.blocks.emplace_back();
  fill();
  return std::exchange(block_, outer);
}

Plan PlanWriter::finish(std::span<const Task> tasks, std::vector<int> outputs, const Types& output_types) {
  touch(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Buffer& buffer = plan_.buffers[outputs[i]];
    if (buffer.storage == Buffer::Storage::arena && is_known_at_start(output_types[i].shape)) {
      buffer.storage = Buffer::Storage::output;
      buffer.index = static_cast<int>(i);
    }
  }
  plan_.outputs = std::move(outputs);

  for (const CallSite& site : call_sites_) {
    Work& work = std::get<steps::Calls>(plan_.blocks[site.block][site.step]).calls[site.call];
    time_ = site.time;
    for (const Dim& bytes : tasks[work.task].routine.scratch) work.operands.push_back(add_temporary(bytes));
  }
  plan_.pool_slots = assign_pool_slots(plan_.buffers);
  return std::move(plan_);
}

}  // namespace ingot
