// What each kind of step does.
#include <utility>

#include "engine/runtime/executor.hpp"
#include "plan/host_device.hpp"
#include "plan/shapes.hpp"
#include "reference/reference.hpp"

namespace ingot {

void Executor::run_block(int block) {
  cancellation_.poll();
  for (const Step& step : plan_->blocks[block]) {
    std::visit([this](const auto& action) { perform(action); }, step);
  }
}

void Executor::perform(const steps::Calls& step) {
  const std::vector<const LoadedTask*>& loaded_tasks = loaded_->tasks(request_.shaped->plan);
  if (calls_.size() < step.calls.size()) {
    calls_.resize(step.calls.size());
    work_of_calls_.resize(step.calls.size());
  }
  size_t count = 0;
  for (const Work& work : step.calls) {
    const Task& task = loaded_->set().tasks[work.task];
    const auto written = std::span(work.operands).subspan(task.inputs.size());
    for (const int buffer : written) claim(buffer);
    const auto results = written.first(task.results.size());
    if (std::all_of(results.begin(), results.end(), [&](int buffer) { return sizes_[buffer] == 0; })) continue;

    work_of_calls_[count] = &work;
    Call& call = calls_[count++];
    call.task = loaded_tasks[work.number];
    call.work_id = loaded_->first_work_id(request_.shaped->plan) + work.number;
    call.origins = &work.origins;
    call.operands.resize(work.operands.size());
    for (size_t i = 0; i < work.operands.size(); ++i) call.operands[i] = addresses_[work.operands[i]];
  }
  if (count == 0) return;

  const auto calls = std::span(calls_).first(count);
  if (request_.observer != nullptr) {
    const std::vector<double> times = queue_->profile(calls, *bindings_, request_.stream);
    stop_if_failed();
    for (size_t i = 0; i < count; ++i) (*request_.observer)(*work_of_calls_[i], *bindings_, times[i]);
  } else if (device_->is_host()) {
    for (const Call& call : calls) {
      queue_->run(&step, {&call, 1}, *bindings_, request_.stream);
      stop_if_failed();
      cancellation_.poll();
    }
  } else {
    queue_->run(&step, calls, *bindings_, request_.stream);
  }
}

void Executor::perform(const steps::Host& step) {
  const Work& work = step.work;
  const Task& task = loaded_->set().host_tasks[work.task];
  const auto evaluate_on_host = [&] {
    std::vector<Tensor> inputs;
    for (const Type& type : task.inputs) {
      inputs.push_back(fetch(work.operands[inputs.size()], type.dtype, evaluate(type.shape, *bindings_)));
    }
    size_t operand = inputs.size();
    for (const Tensor& result : reference::evaluate(task.op, inputs, own_bindings())) {
      const int buffer = work.operands[operand++];
      claim(buffer);
      if (sizes_[buffer] != std::ssize(result.bytes())) {
        fail(Fault::internal, "{} made {}, where {} bytes were planned", task.op.name(), result.type(), sizes_[buffer]);
      }
      copy(addresses_[buffer], result.bytes().data(), sizes_[buffer], CopyKind::to_device);
    }
  };
  try {
    if (task.op.as<ops::Custom>()) return call_custom_operator(work, task);
    const double milliseconds = milliseconds_of(evaluate_on_host);
    if (request_.observer != nullptr) (*request_.observer)(work, *bindings_, milliseconds);
  } catch (const Error& error) {
    throw error.within(place_of(work.origins));
  }
}

void Executor::call_custom_operator(const Work& work, const Task& task) {
  const auto results = std::span(work.operands).subspan(task.inputs.size());
  for (const int buffer : results) claim(buffer);
  if (std::all_of(results.begin(), results.end(), [&](int buffer) { return sizes_[buffer] == 0; })) return;

  Call call = {loaded_->tasks(request_.shaped->plan)[work.number]};
  for (const int buffer : work.operands) call.operands.push_back(addresses_[buffer]);
  const auto run_call = [&] { custom_calls_.run(call, *bindings_, request_.stream); };
  if (request_.observer == nullptr) return run_call();
  (*request_.observer)(work, *bindings_, device_->time(run_call, 1, request_.stream).front());
}

void Executor::perform(const steps::Copy& step) {
  claim(step.to);
  require(sizes_[step.to] == sizes_[step.from],
          "a branch or a loop body gives a value of {} bytes, where its declared shape has {}", sizes_[step.from],
          sizes_[step.to]);
  copy(addresses_[step.to], addresses_[step.from], sizes_[step.to]);
}

void Executor::perform(const steps::Bind& step) {
  if (request_.is_captured && !step.limits.empty()) return perform(steps::Define{step.symbols, step.limits});
  const Tensor values = fetch(step.from, step.dtype, {std::ssize(step.symbols)});
  for (int64_t i = 0; i < values.count(); ++i) {
    const Dim& symbol = step.symbols[i];
    const int64_t value = values.integer(i);
    if (symbol.bounds().low == 0 && (value < 0 || value > largest_symbol)) {
      fail(Fault::invalid, "{}: a size must be from 0 to {}, but the data gives {}", place_of(step.origins),
           largest_symbol, value);
    }
    // Models write the largest integers to mean "to the end", which any symbol's limit is past.
    own_bindings()[*symbol.symbol_name()] = std::clamp(value, -largest_symbol, largest_symbol);
  }
}

void Executor::perform(const steps::Define& step) {
  const Ints values = evaluate(step.values, *bindings_);
  for (size_t i = 0; i < values.size(); ++i) own_bindings()[*step.symbols[i].symbol_name()] = values[i];
}

void Executor::perform(const steps::Check& step) { check_conditions(step.conditions, *bindings_, *graph_); }

void Executor::perform(const steps::If& step) {
  run_block(read(step.condition) != 0 ? step.then_block : step.else_block);
}

void Executor::perform(const steps::Append& step) {
  const int64_t filled = sizes_[step.stack];
  resize_in_pool(step.stack, filled + sizes_[step.item], filled);
  copy(static_cast<std::byte*>(addresses_[step.stack]) + filled, addresses_[step.item], sizes_[step.item]);
}

void Executor::perform(const steps::Loop& step) {
  for (const int stack : step.stacks) resize_in_pool(stack, 0, 0);
  const int64_t most_trips = read(step.most_trips);
  int64_t trips = 0;
  for (; trips < most_trips && read(trips == 0 ? step.start : step.go_on) != 0; ++trips) {
    if (step.trip_number >= 0) {
      // A copy from the host would wait for the device. The high word seldom changes.
      auto* words = static_cast<uint32_t*>(addresses_[step.trip_number]);
      const auto low = static_cast<uint32_t>(trips);
      device_->write_word(words, low, request_.stream);
      if (low == 0) device_->write_word(words + 1, static_cast<uint32_t>(trips >> 32), request_.stream);
    }
    run_block(step.body);
  }
  for (const Dim& symbol : step.trip_counts) own_bindings()[*symbol.symbol_name()] = trips;
  for (const int stack : step.stacks) {
    const int64_t expected = plan_->buffers[stack].bytes.evaluate(*bindings_);
    if (sizes_[stack] == expected) continue;
    fail(Fault::invalid, "{}: the values that a loop stacks must have one shape, but {} trips gave {} bytes, not {}",
         place_of(step.origins), trips, sizes_[stack], expected);
  }
}

void Executor::stop_if_failed() const {
  if (queue_->status()->has_failed()) throw Stopped();
}

void Executor::claim(int buffer) {
  const Buffer& planned = plan_->buffers[buffer];
  if (planned.storage != Buffer::Storage::pool) return;
  const int64_t bytes = planned.bytes.evaluate(*bindings_);
  require(bytes >= 0, "a size that depends on data is negative: {} is {}", planned.bytes, bytes);
  resize_in_pool(buffer, bytes, 0);
}

void Executor::resize_in_pool(int buffer, int64_t bytes, int64_t kept) {
  DeviceMemory& slot = pool_[plan_->buffers[buffer].index];
  if (!slot.holds(bytes)) {
    DeviceMemory larger;
    larger.reserve(*device_, slot.address() == nullptr ? bytes : bytes + bytes / 2);
    copy(larger.address(), slot.address(), kept);
    retired_.push_back(std::exchange(slot, std::move(larger)));
  }
  addresses_[buffer] = slot.address();
  sizes_[buffer] = bytes;
}

Tensor Executor::fetch(int buffer, DType dtype, Ints shape) {
  if (device_->is_host()) return {dtype, std::move(shape), addresses_[buffer], nullptr};
  if (request_.is_captured) {
    fail(Fault::unsupported, "this run cannot be captured into a CUDA graph, as the host must read some of its data");
  }
  Tensor tensor(dtype, std::move(shape));
  download(*device_, addresses_[buffer], tensor, request_.stream);
  stop_if_failed();
  return tensor;
}

int64_t Executor::read(const Scalar& scalar) {
  return scalar.buffer < 0 ? scalar.value.evaluate(*bindings_) : fetch(scalar.buffer, scalar.dtype, {}).integer(0);
}

Bindings& Executor::own_bindings() {
  if (bindings_ != &own_bindings_) {
    own_bindings_ = *bindings_;
    bindings_ = &own_bindings_;
  }
  return own_bindings_;
}

}  // namespace ingot
