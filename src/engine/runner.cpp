#include "engine/runner.hpp"

#include "graph/batch.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

constexpr size_t most_remembered_shapes = 256;

void check_index(size_t index, const std::vector<Port>& ports, std::string_view kind) {
  require(index < ports.size(), "there is no {} {}: the engine has {}", kind, index, ports.size());
}

void check_count(size_t count, const std::vector<Port>& ports, std::string_view kind) {
  if (count == ports.size()) return;
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(quote(port.name));
  fail(Fault::invalid, "expected {} {} {}, but was given {}", ports.size(), kind, names, count);
}

}  // namespace

Runner::Runner(const Engine& engine)
    : engine_(engine),
      graph_(engine.portable_graph().get()),
      loaded_(&engine.loaded_plans()),
      batch_symbol_(device().is_host() ? find_batch_symbol(*graph_) : std::nullopt),
      output_shapes_(engine.outputs().size()),
      staged_inputs_(engine.inputs().size()),
      staged_outputs_(engine.outputs().size()),
      links_(*graph_, device()),
      executor_(*graph_, *loaded_) {
  for (const auto& [name, type] : engine.inputs()) {
    given_shapes_.push_back(symbols_in(type.shape).empty() ? std::optional(evaluate(type.shape, {})) : std::nullopt);
  }
}

void Runner::set_input_shape(size_t input, std::span<const int64_t> shape) {
  check_index(input, engine_.inputs(), "input");
  std::optional<Ints>& given = given_shapes_[input];
  if (given && std::equal(shape.begin(), shape.end(), given->begin(), given->end())) return;
  check_input_shape(graph_->inputs()[input], shape);
  if (!given) given.emplace();
  given->assign(shape.begin(), shape.end());
  shaped_ = nullptr;
  has_run_ = false;
}

void Runner::gather_input_shapes() {
  for (size_t i = 0; i < given_shapes_.size(); ++i) {
    if (given_shapes_[i] || links_.feeds(i)) continue;
    const Port& input = engine_.inputs()[i];
    fail(Fault::invalid, "input {} is {}, so its shape must be set first", quote(input.name), input.type);
  }
  input_shapes_ = given_shapes_;
  links_.fill_shapes(input_shapes_);
}

const ShapedPlan& Runner::shaped() {
  if (shaped_ != nullptr) return *shaped_;
  gather_input_shapes();
  auto entry = remembered_.find(input_shapes_);
  if (entry == remembered_.end()) {
    if (remembered_.size() >= most_remembered_shapes) remembered_.clear();
    ShapedPlan plan = shape_plan(*graph_, plans(), input_shapes_);
    if (batch_symbol_) slice_batch(plan, *batch_symbol_, *graph_, *loaded_);
    entry = remembered_.emplace(input_shapes_, std::move(plan)).first;
  }
  shaped_ = &entry->second;
  for (size_t i = 0; i < output_shapes_.size(); ++i) {
    if (!has_run_ || shaped_->output_bytes[i] >= 0) output_shapes_[i] = shaped_->output_shapes[i];
  }
  return *shaped_;
}

const Ints& Runner::output_shape(size_t output) {
  check_index(output, engine_.outputs(), "output");
  shaped();
  return output_shapes_[output];
}

void Runner::use_arena(void* memory, int64_t bytes) {
  require(reinterpret_cast<uintptr_t>(memory) % arena_alignment == 0, "an arena must be aligned to {} bytes",
          arena_alignment);
  require(bytes >= 0, "an arena cannot have {} bytes", bytes);
  lent_arena_ = {static_cast<std::byte*>(memory), memory != nullptr ? static_cast<size_t>(bytes) : 0};
  if (memory != nullptr) own_arena_ = {};
}

void* Runner::arena(int64_t bytes) {
  if (lent_arena_.data() == nullptr) return own_arena_.reserve(device(), bytes);
  if (bytes > std::ssize(lent_arena_)) {
    fail(Fault::memory, "these input shapes need an arena of {} bytes, but the one given has {}", bytes,
         lent_arena_.size());
  }
  return lent_arena_.data();
}

void Runner::enqueue(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream,
                     const OutputAllocator& allocator, const WorkObserver* observer) {
  check_count(inputs.size(), engine_.inputs(), "inputs");
  check_count(outputs.size(), engine_.outputs(), "outputs");
  last_stream_ = stream;
  const ShapedPlan& plan = shaped();
  const RunRequest request{&plan,      arena(plan.arena.bytes), inputs,  outputs, stream,
                           &allocator, output_shapes_,          observer};
  if (links_.empty()) {
    executor_.run(request);
  } else {
    run_with_state(request);
  }
  has_run_ = true;
}

void Runner::run_with_state(RunRequest request) {
  linked_inputs_.assign(request.inputs.begin(), request.inputs.end());
  for (size_t i = 0; i < linked_inputs_.size(); ++i) {
    if (links_.feeds(i)) linked_inputs_[i] = links_.current(i, input_shapes_[i].value(), request.stream);
  }
  linked_outputs_.assign(request.outputs.begin(), request.outputs.end());
  for (size_t i = 0; i < linked_outputs_.size(); ++i) {
    if (links_.input_of(i)) linked_outputs_[i] = nullptr;
  }
  const OutputAllocator allocator = [this, callers = request.allocator](size_t output, const Ints& shape,
                                                                        int64_t bytes) {
    if (const auto input = links_.input_of(output)) return links_.next(*input, bytes);
    return *callers ? (*callers)(output, shape, bytes) : nullptr;
  };
  request.inputs = linked_inputs_;
  request.outputs = linked_outputs_;
  request.allocator = &allocator;
  executor_.run(request);
  if (links_.advance(output_shapes_)) shaped_ = nullptr;
}

void Runner::check_input(size_t input, const Tensor& value) const {
  const Port& port = engine_.inputs()[input];
  if (value.dtype() != port.type.dtype) {
    fail(Fault::invalid, "input {} must be {}, but was given {}", quote(port.name), port.type, value.type());
  }
  check_input_shape(graph_->inputs()[input], value.shape());
}

std::vector<const void*> Runner::stage_inputs(const std::vector<Tensor>& inputs) {
  check_count(inputs.size(), engine_.inputs(), "inputs");
  std::vector<const void*> addresses(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (links_.feeds(i)) continue;
    check_input(i, inputs[i]);
    set_input_shape(i, inputs[i].shape());
    addresses[i] =
        device().is_host() ? inputs[i].bytes().data() : staged_inputs_[i].upload(device(), inputs[i], nullptr);
  }
  return addresses;
}

void Runner::link_state(size_t output, size_t input) {
  check_index(output, engine_.outputs(), "output");
  check_index(input, engine_.inputs(), "input");
  links_.link(output, input);
  shaped_ = nullptr;
}

void Runner::reset_state() {
  links_.reset();
  shaped_ = nullptr;
}

void Runner::set_state(size_t input, const Tensor& value) {
  check_index(input, engine_.inputs(), "input");
  links_.require_link(input);
  check_input(input, value);
  shaped_ = nullptr;
  links_.set(input, value, last_stream_);
}

Tensor Runner::state(size_t input) {
  check_index(input, engine_.inputs(), "input");
  links_.require_link(input);
  std::vector<std::optional<Ints>> shapes = given_shapes_;
  links_.fill_shapes(shapes);
  Tensor value(engine_.inputs()[input].type.dtype, shapes[input].value());
  if (const void* address = links_.peek(input)) download(device(), address, value, last_stream_);
  return value;
}

}  // namespace ingot
