// How a run starts and ends: where the caller's buffers meet the plan's. The steps are in executor_steps.cpp.
#include "engine/runtime/executor.hpp"

#include "plan/shapes.hpp"

namespace ingot {
namespace {

bool overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes) {
  const auto a_start = reinterpret_cast<uintptr_t>(a);
  const auto b_start = reinterpret_cast<uintptr_t>(b);
  return a_bytes > 0 && b_bytes > 0 && a_start < b_start + b_bytes && b_start < a_start + a_bytes;
}

}  // namespace

Executor::Executor(const Graph& graph, const LoadedPlans& loaded)
    : graph_(&graph),
      loaded_(&loaded),
      device_(&loaded.device()),
      staged_inputs_(graph.inputs().size()),
      staged_outputs_(graph.outputs().size()),
      custom_calls_(*device_),
      queue_(device_->make_queue()),
      inputs_(graph.inputs().size()),
      outputs_(graph.outputs().size()) {}

void Executor::switch_to(const LoadedPlans& loaded) {
  queue_->wait();
  queue_->forget_tasks();
  custom_calls_.drop_instances();
  loaded_ = &loaded;
}

Stream Executor::own_stream() {
  if (!own_stream_) own_stream_ = device_->make_stream();
  return own_stream_.get();
}

bool Executor::run(const RunRequest& request) {
  try {
    run_plan(request);
    return true;
  } catch (const Stopped&) {
    return false;
  }
}

void Executor::end_run() {
  retired_.clear();
  custom_calls_.end_run();
}

void Executor::share_memory(SharedBlocks& blocks) const {
  for (const auto* list : {&pool_, &retired_, &staged_inputs_, &staged_outputs_}) {
    for (const DeviceMemory& memory : *list) memory.share(blocks);
  }
  draw_counters_.share(blocks);
  custom_calls_.share_memory(blocks);
}

void Executor::drop_memory() {
  for (auto* list : {&pool_, &staged_inputs_, &staged_outputs_}) std::ranges::fill(*list, DeviceMemory());
  custom_calls_.drop_memory();
}

void Executor::run_plan(const RunRequest& request) {
  request_ = request;
  plan_ = &loaded_->set().plans[request.shaped->plan];
  bindings_ = &request.shaped->bindings;
  sizes_ = request.shaped->sizes;
  if (std::ssize(pool_) < plan_->pool_slots) pool_.resize(plan_->pool_slots);

  place_inputs();
  place_outputs();
  if (request.shaped->slice_count > 0) return run_slices(request);
  place_buffers();
  run_block(0);
  deliver_outputs();
}

void Executor::run_slices(const RunRequest& whole) {
  slice_inputs_.assign(whole.inputs.begin(), whole.inputs.end());
  slice_outputs_ = outputs_;
  RunRequest request = whole;
  request.inputs = slice_inputs_;
  request.outputs = slice_outputs_;
  const OutputAllocator none;
  request.allocator = &none;
  for (int64_t left = whole.shaped->slice_count; left > 0; --left) {
    const ShapedPlan& slice = whole.shaped->slices[left == 1 ? 1 : 0];
    request.shaped = &slice;
    run_plan(request);
    for (size_t i = 0; i < slice_inputs_.size(); ++i) {
      const bool is_shared = slice.input_bytes[i] == whole.shaped->input_bytes[i];
      if (!is_shared) slice_inputs_[i] = static_cast<const std::byte*>(slice_inputs_[i]) + slice.input_bytes[i];
    }
    for (size_t i = 0; i < slice_outputs_.size(); ++i) {
      slice_outputs_[i] = static_cast<std::byte*>(slice_outputs_[i]) + slice.output_bytes[i];
    }
  }
}

void Executor::place_inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const int64_t bytes = request_.shaped->input_bytes[i];
    const void* given = request_.inputs[i];
    if (bytes == 0) {
      inputs_[i] = loaded_->nothing();
    } else if (given == nullptr) {
      fail(Fault::invalid, "input {} needs a buffer of {} bytes, but was given null",
           quote(label_of(graph_->inputs()[i])), bytes);
    } else if (is_aligned(given)) {
      inputs_[i] = const_cast<void*>(given);
    } else {
      inputs_[i] = staged_inputs_[i].reserve(*device_, bytes);
      copy(inputs_[i], given, bytes);
    }
  }
}

void Executor::place_outputs() {
  const ShapedPlan& shaped = *request_.shaped;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto refuse = [&](const std::string& reason) {
      fail(Fault::invalid, "output {} {}", quote(graph_->outputs()[i].label), reason);
    };
    const int64_t bytes = shaped.output_bytes[i];
    outputs_[i] = request_.outputs[i];
    if (bytes < 0) {
      if (outputs_[i] != nullptr || !*request_.allocator) {
        refuse("has a size that depends on data: pass null for its buffer, and an allocator");
      }
      continue;
    }
    if (outputs_[i] == nullptr) outputs_[i] = allocate_output(i, shaped.output_shapes[i], bytes);
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if (!overlap(outputs_[i], bytes, request_.inputs[input], shaped.input_bytes[input])) continue;
      refuse(text("overlaps input {}: give it a buffer of its own", quote(label_of(graph_->inputs()[input]))));
    }
    for (size_t other = 0; other < i; ++other) {
      if (!overlap(outputs_[i], bytes, outputs_[other], shaped.output_bytes[other])) continue;
      refuse(text("overlaps output {}: give it a buffer of its own", quote(graph_->outputs()[other].label)));
    }
  }
}

void* Executor::allocate_output(size_t output, const Ints& shape, int64_t bytes) const {
  const OutputAllocator& allocator = *request_.allocator;
  void* address = allocator ? allocator(output, shape, bytes) : nullptr;
  if (address == nullptr && bytes > 0) {
    fail(Fault::invalid, "output {} needs {} bytes, but has no buffer, and no allocator gave it one",
         quote(graph_->outputs()[output].label), bytes);
  }
  return address;
}

void Executor::place_buffers() {
  addresses_.resize(plan_->buffers.size());
  for (size_t i = 0; i < addresses_.size(); ++i) {
    const Buffer& buffer = plan_->buffers[i];
    void*& address = addresses_[i] = loaded_->nothing();
    if (sizes_[i] == 0) continue;
    switch (buffer.storage) {
      case Buffer::Storage::input: address = inputs_[buffer.index]; break;
      case Buffer::Storage::constant: address = loaded_->constant(buffer.index); break;
      case Buffer::Storage::arena:
        address = static_cast<std::byte*>(request_.arena) + request_.shaped->arena.offsets[i];
        break;
      case Buffer::Storage::output:
        address = outputs_[buffer.index];
        if (!is_aligned(address)) address = staged_outputs_[buffer.index].reserve(*device_, sizes_[i]);
        break;
      case Buffer::Storage::counter:
        address = draw_counters_.address(buffer.index, *device_, [this] { return own_stream(); });
        break;
      case Buffer::Storage::pool: break;
    }
  }
}

void Executor::deliver_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto& [label, value] = graph_->outputs()[i];
    int64_t bytes = request_.shaped->output_bytes[i];
    if (bytes < 0) {
      const Ints& shape = request_.output_shapes[i] = evaluate(value.shape(), *bindings_);
      bytes = bytes_of(value.dtype(), shape);
      outputs_[i] = allocate_output(i, shape, bytes);
    }
    const int buffer = plan_->outputs[i];
    if (sizes_[buffer] != bytes) {
      fail(Fault::invalid, "output {} should have {} bytes, but the model made {}", quote(label), bytes,
           sizes_[buffer]);
    }
    if (addresses_[buffer] != outputs_[i]) copy(outputs_[i], addresses_[buffer], bytes);
  }
}

void Executor::copy(void* to, const void* from, int64_t bytes, CopyKind kind) {
  if (bytes > 0) device_->copy(to, from, bytes, kind, request_.stream);
}

}  // namespace ingot
