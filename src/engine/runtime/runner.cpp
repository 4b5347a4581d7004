#include "engine/runtime/runner.hpp"

#include <algorithm>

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

std::shared_ptr<const Revision> on_a_device(std::shared_ptr<const Revision> revision) {
  require(revision->loaded != nullptr, "this engine is on no device, so it cannot run: save it, and load it on one");
  return revision;
}

}  // namespace

/// Brackets a run, however that ends.
class Runner::RunScope {
 public:
  RunScope(Runner& runner, Stream stream, bool waits)
      : runner_(runner), stream_(stream), capture_(runner.executor_.queue().begin_run(stream)) {
    // A graph may be replayed at any time and on any stream, so no other run may share its working memory.
    if (runner.last_capture_ != 0 && runner.last_capture_ != capture_) {
      runner.own_arena_ = {};
      runner.executor_.drop_memory();
    }
    runner.last_capture_ = capture_;
    runner.last_stream_ = stream;
    runner.status_->begin_run(stream, waits, is_captured());
  }

  ~RunScope() {
    SharedBlocks used;
    if (is_captured()) {
      used = {runner_.revision_, runner_.executor_.queue().status()};
      runner_.own_arena_.share(used);
      runner_.links_.share_memory(used);
      runner_.executor_.share_memory(used);
    }
    runner_.executor_.queue().end_run(stream_, used);
    runner_.executor_.end_run();
    runner_.status_->end_run();
  }

  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;

  bool is_captured() const { return capture_ != 0; }

 private:
  Runner& runner_;
  Stream stream_;
  uint64_t capture_;
};

Runner::Runner(const Engine& engine)
    : engine_(engine),
      revision_(on_a_device(engine.revisions().latest())),
      graph_(revision_->blueprint.portable),
      batch_symbol_(device().is_host() ? find_batch_symbol(*graph_) : std::nullopt),
      output_shapes_(engine.outputs().size()),
      staged_inputs_(engine.inputs().size()),
      staged_outputs_(engine.outputs().size()),
      links_(*graph_, device()),
      executor_(*graph_, *revision_->loaded),
      status_(std::make_shared<SharedStatus>(executor_.queue().status())) {
  if (!device().is_host()) engine.unread_statuses().add(status_);
  for (const auto& [name, type] : engine.inputs()) {
    given_shapes_.push_back(symbols_in(type.shape).empty() ? std::optional(evaluate(type.shape, {})) : std::nullopt);
  }
}

void Runner::set_cancellation(const std::function<bool()>& is_wanted) {
  executor_.cancellation().is_wanted = is_wanted;
  log_.on_progress = [is_wanted](const std::string&, int64_t, int64_t) { return !is_wanted || !is_wanted(); };
}

void Runner::begin_call() {
  executor_.cancellation().begin_call();
  if (!engine_.revisions().is_latest(*revision_)) choose_plans();
}

void Runner::choose_plans() {
  std::shared_ptr<const Revision> latest = engine_.revisions().latest();
  const std::vector<KvCache> caches =
      links_.empty() ? std::vector<KvCache>() : find_caches(*latest->blueprint.portable);
  if (!caches.empty() && links_.links_all(caches)) latest = engine_.revisions().in_place(latest, caches, log_);
  if (latest == revision_) return;
  executor_.switch_to(*latest->loaded);
  revision_ = std::move(latest);
  remembered_.clear();
  shaped_ = nullptr;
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
    lay_out_caches(plan, revision_->caches);
    if (batch_symbol_ && revision_->caches.empty()) slice_batch(plan, *batch_symbol_, *graph_, *revision_->loaded);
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
  // The caller sized its arena before the engine widened any layer.
  const bool is_outgrown = revision_->number > 0 && bytes > std::ssize(lent_arena_);
  if (lent_arena_.data() == nullptr || is_outgrown) return own_arena_.reserve(device(), bytes);
  if (bytes > std::ssize(lent_arena_)) {
    fail(Fault::memory, "these input shapes need an arena of {} bytes, but the one given has {}", bytes,
         lent_arena_.size());
  }
  return lent_arena_.data();
}

Ints Runner::squeezed(size_t output, const Ints& shape) const {
  const SqueezedAxes& all = revision_->blueprint.squeezed_axes;
  const auto axes = all.find(engine_.outputs()[output].name);
  if (axes == all.end()) return shape;
  Ints left;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1 || std::ranges::count(axes->second, axis) == 0) left.push_back(shape[axis]);
  }
  return left;
}

void Runner::enqueue(const RunArguments& arguments) {
  // The host's work is done when the call returns, so it may as well be done again.
  if (device().is_host()) return execute(arguments);
  check();
  has_unwaited_runs_ = true;
  if (const auto failure = attempt(arguments, false)) report_earlier_failure(*failure, engine_.revisions(), log_);
}

void Runner::execute(const RunArguments& arguments) {
  wait();
  Mender mender(engine_.revisions(), log_);
  while (const std::optional<RunFailure> failure = attempt(arguments, true)) {
    mender.mend(*failure);
    begin_call();
  }
  mender.log_changes();
}

void Runner::wait() {
  if (has_unwaited_runs_) executor_.queue().wait();
  has_unwaited_runs_ = false;
  check();
}

void Runner::check() {
  if (!status_->has_failed()) return;
  // The rest of the failed run would fill the status again.
  executor_.queue().wait();
  if (const auto failure = status_->take_failure()) report_earlier_failure(*failure, engine_.revisions(), log_);
}

std::optional<RunFailure> Runner::attempt(const RunArguments& arguments, bool waits) {
  auto [inputs, outputs, stream, allocator, observer] = arguments;
  OutputAllocator squeezing;
  if (!revision_->blueprint.squeezed_axes.empty() && *allocator) {
    squeezing = [this, callers = allocator](size_t output, const Ints& shape, int64_t bytes) {
      return (*callers)(output, squeezed(output, shape), bytes);
    };
    allocator = &squeezing;
  }
  check_count(inputs.size(), engine_.inputs(), "inputs");
  check_count(outputs.size(), engine_.outputs(), "outputs");
  if (const std::string& missing = revision_->loaded->missing_weight(); !missing.empty()) {
    fail(Fault::invalid, "the engine lacks weights, such as {}: refit it from its ONNX file or from safetensors",
         quote(missing));
  }
  const ShapedPlan& plan = shaped();
  const auto weights_in_use = engine_.revisions().hold_weights();
  const RunScope scope(*this, stream, waits);
  require(!waits || !scope.is_captured(), "a stream that is being captured cannot be waited for: enqueue the run");

  const RunRequest request{&plan,    arena(plan.arena.bytes), inputs, outputs, stream, allocator, output_shapes_,
                           observer, scope.is_captured()};
  const bool is_whole = links_.empty() ? executor_.run(request) : run_with_state(request);
  if (waits || !is_whole) {
    device().synchronize(stream);
    if (const std::optional<RunFailure> failure = status_->take_failure()) return failure;
    require(is_whole, "a run has stopped at a failure that another thread's wait has reported");
  }
  if (links_.advance(output_shapes_, stream)) shaped_ = nullptr;
  has_run_ = true;
  return std::nullopt;
}

bool Runner::run_with_state(RunRequest request) {
  if (request.is_captured) links_.stop_swapping();
  linked_inputs_.assign(request.inputs.begin(), request.inputs.end());
  for (size_t i = 0; i < linked_inputs_.size(); ++i) {
    if (links_.feeds(i))
      linked_inputs_[i] = links_.current(i, input_shapes_[i].value(), request.shaped->cache_layouts[i],
                                         request.is_captured ? own_stream() : request.stream);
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
  return executor_.run(request);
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
        device().is_host() ? inputs[i].bytes().data() : staged_inputs_[i].upload(device(), inputs[i], own_stream());
  }
  return addresses;
}

void Runner::link_state(size_t output, size_t input) {
  check_index(output, engine_.outputs(), "output");
  check_index(input, engine_.inputs(), "input");
  links_.link(output, input);
  shaped_ = nullptr;
  choose_plans();
}

void Runner::reset_state() {
  links_.reset(stream_for_state());
  shaped_ = nullptr;
}

void Runner::set_state(size_t input, const Tensor& value) {
  check_index(input, engine_.inputs(), "input");
  links_.require_link(input);
  check_input(input, value);
  shaped_ = nullptr;
  links_.set(input, value, stream_for_state());
}

Tensor Runner::state(size_t input) {
  check_index(input, engine_.inputs(), "input");
  links_.require_link(input);
  std::vector<std::optional<Ints>> shapes = given_shapes_;
  links_.fill_shapes(shapes);
  Tensor value = links_.get(input, shapes[input].value(), stream_for_state());
  check();
  return value;
}

}  // namespace ingot
