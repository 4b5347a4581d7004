#include "engine/engine.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "backends/registry.hpp"
#include "base/cache.hpp"
#include "engine/accuracy/accuracy.hpp"
#include "engine/build/planning.hpp"
#include "engine/describe.hpp"
#include "engine/file/engine_file.hpp"
#include "engine/refit.hpp"
#include "engine/runtime/run_failures.hpp"
#include "engine/variants.hpp"
#include "passes/precision/bounds.hpp"
#include "passes/precision/layer_precisions.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

/// Adds plans for the device, from the cache if this file was planned for it before.
void plan_again(const EngineFile& file, Blueprint& blueprint, std::shared_ptr<Device>& device,
                const LoadOptions& options, const Log& log) {
  const std::string reason = explain_lack_of_plans(blueprint, *device);
  if (!options.replan) {
    fail(Fault::unsupported, "{}, and planning again is forbidden: allow it, or build the engine for {}", reason,
         device->target());
  }
  const Cache cache("plans");
  const auto key = [&] {
    return text("{} {} {} {}", file.identity(), build_id(), device->target(), device->description());
  };
  std::optional<PlanSet> set;
  if (const auto cached = cache.find(key())) set = file.decode_plans(*cached);
  if (set && device->can_run(set->target, set->tasks)) {
    log.write(Severity::info, "{}: using the plans that were cached for it", reason);
  } else {
    log.write(Severity::info, "{}: planning again", reason);
    set = plan_for(blueprint, *open_compiler(device, options.device, log), log);
    cache.store(key(), file.encode_plans(*set));
  }
  blueprint.release = release_name();
  put_plans(blueprint, std::move(*set));
}

/// Null if the build is for targets that are named.
std::shared_ptr<Device> device_for(const BuildOptions& options, const Log& log) {
  return options.targets.empty() ? open_device(options.device, log) : nullptr;
}

/// `make_portable` is called once all that can fail quickly is done.
Blueprint make_blueprint(const Graph& graph, std::shared_ptr<Device>& device, const BuildOptions& options,
                         const Log& log, const std::function<void(Blueprint&)>& make_portable) {
  Blueprint blueprint{std::string(release_name()), options.precision};
  blueprint.note = options.note;
  blueprint.tuning = options.tuning;
  blueprint.constant_digests = options.constant_digests;
  blueprint.squeezed_axes = options.squeezed_axes;
  blueprint.source = options.source;
  blueprint.hints = hints_for(graph, options.shapes, log);
  std::vector<Target> targets;
  if (device) targets.push_back({nullptr, open_compiler(device, options.device, log)});
  for (const std::string& name : options.targets) targets.push_back(open_target(name, options.device, log));

  make_portable(blueprint);
  settle_weights(graph, blueprint);
  for (const Target& target : targets) {
    target.compiler->prefer_tactics(options.debug.tactics);
    put_plans(blueprint, plan_for(blueprint, *target.compiler, log));
  }
  return blueprint;
}

Layers without(Layers layers, const Layers& others) {
  std::erase_if(layers, [&](const std::string& layer) { return others.contains(layer); });
  return layers;
}

/// `models_own_f16` are the layers that are in f16 because the model says so.
Blueprint build_blueprint(const Graph& graph, const Layers& models_own_f16, std::shared_ptr<Device>& device,
                          const BuildOptions& options, const Log& log) {
  const Folding folding = device && device->is_host() && options.targets.empty() ? Folding::deferred : Folding::now;
  return make_blueprint(graph, device, options, log, [&](Blueprint& draft) {
    optimize_accurately(graph, options, folding, draft, log);
    draft.narrowed = without(without(layers_in_f16(*draft.portable), models_own_f16), bounded_layers(*draft.portable));
    if (const std::optional<Encoding> weights = options.accuracy.weights)
      draft.weights = weights == Encoding::int4 ? "int4" : weights == Encoding::int8 ? "int8" : "fp8";
  });
}

/// A run has no samples, and the engine keeps none of the options for accuracy.
bool can_plan_late(const BuildOptions& options) {
  const AccuracyOptions& accuracy = options.accuracy;
  return !is_quantized(options.precision) && accuracy.pins.empty() && !accuracy.weights && accuracy.max_error == 0;
}

/// Of an engine that is deferred.
void drop_options_for_a_graph(BuildOptions& options) {
  options.shapes.clear();
  options.accuracy = {};
}

SharedBytes owned_and_aligned(const SharedBytes& file) {
  if (file.owner && reinterpret_cast<uintptr_t>(file.bytes.data()) % 64 == 0) return file;
  const auto copy = std::make_shared<Tensor>(DType::u8, Ints{std::ssize(file.bytes)});
  std::copy(file.bytes.begin(), file.bytes.end(), copy->bytes().begin());
  return {copy, copy->bytes()};
}

size_t index_of(std::string_view name, const std::vector<Port>& ports, std::string_view kind) {
  const auto port = std::find_if(ports.begin(), ports.end(), [&](const Port& each) { return each.name == name; });
  if (port != ports.end()) return port - ports.begin();
  std::vector<std::string> names;
  for (const Port& each : ports) names.push_back(quote(each.name));
  fail(Fault::invalid, "there is no {} {}: the model has {}", kind, quote(name), names.empty() ? "none" : join(names));
}

}  // namespace

struct Engine::State {
  State(Blueprint blueprint, std::shared_ptr<Device> on, bool may_plan, const LoadedPlans* lender)
      : note(blueprint.note),
        calibration_cache(blueprint.calibration_cache),
        source(blueprint.source),
        is_deferred(source && blueprint.portable->outputs().empty()),
        device(std::move(on)),
        revisions(std::move(blueprint), device, may_plan, lender),
        variants(may_plan) {
    if (is_deferred) ports = declared_ports(*source);
    const GraphPtr graph = revisions.latest()->blueprint.portable;
    for (const Value input : graph->inputs()) ports.inputs.push_back({label_of(input), input.type()});
    for (const auto& [label, value] : graph->outputs()) ports.outputs.push_back({label, value.type()});
  }

  std::string note;
  std::string calibration_cache;
  std::shared_ptr<const ModelSource> source;
  bool is_deferred;
  Ports ports;
  std::shared_ptr<Device> device;
  Revisions revisions;
  Variants variants;
  UnreadStatuses unread;
};

Engine::Engine(Blueprint blueprint, std::shared_ptr<Device> device, bool may_plan, const LoadedPlans* lender)
    : state_(std::make_shared<State>(std::move(blueprint), std::move(device), may_plan, lender)) {}

Engine Engine::build(const Graph& imported, const BuildOptions& options, const Log& log) {
  return build(imported, device_for(options, log), options, log);
}

Engine Engine::build(const Graph& imported, std::shared_ptr<Device> device, const BuildOptions& options,
                     const Log& log) {
  Blueprint blueprint = build_blueprint(imported, layers_in_f16(imported), device, options, log);
  return {std::move(blueprint), std::move(device)};
}

Engine Engine::build(const Network& network, const BuildOptions& options, const Log& log) {
  if (!network.is_deferred()) network.require_no_problems();
  return build(network, device_for(options, log), options, log);
}

Engine Engine::build(const Network& network, std::shared_ptr<Device> device, BuildOptions options, const Log& log) {
  if (can_plan_late(options)) options.source = network.source();
  if (options.source && network.is_deferred()) {
    log.write(Severity::info, "the model's inputs decide ranks or axes, so it will be planned when it runs");
    drop_options_for_a_graph(options);
    return build(Graph(), std::move(device), options, log);
  }
  options.accuracy.names = network.named_values();
  options.constant_digests = network.constant_digests();
  options.squeezed_axes = network.squeezed_axes();
  return build(*network.graph(), std::move(device), options, log);
}

Engine Engine::plan(const GraphPtr& portable, const BuildOptions& options, const Log& log) {
  std::shared_ptr<Device> device = device_for(options, log);
  Blueprint blueprint =
      make_blueprint(*portable, device, options, log, [&](Blueprint& draft) { draft.portable = portable; });
  return {std::move(blueprint), std::move(device)};
}

Engine Engine::rebuild(BuildOptions options, const Log& log) const {
  const Blueprint source = blueprint();
  options.constant_digests = source.constant_digests;
  options.squeezed_axes = source.squeezed_axes;
  if (can_plan_late(options)) options.source = source.source;
  if (is_deferred()) {
    require(options.source != nullptr, "the engine is planned when it runs, so build from the model, with its inputs");
    drop_options_for_a_graph(options);
  }
  if (options.note.empty()) options.note = source.note;
  if (source.precision == Precision::model) {
    const Weights present = weights_in(*source.portable);
    const bool is_whole = std::ranges::all_of(std::views::values(present), &ops::Weight::has_value);
    require(is_whole || options.precision == Precision::model,
            "choosing a precision needs the weights: refit the engine first");
    std::shared_ptr<Device> device = device_for(options, log);
    const Layers models_own = without(layers_in_f16(*source.portable), source.narrowed);
    Blueprint blueprint = build_blueprint(*source.portable, models_own, device, options, log);
    if (source.weights != "model") blueprint.weights = source.weights;
    return {std::move(blueprint), std::move(device)};
  }
  require(!options.accuracy.weights,
          "the engine's precision is settled: to quantise its weights, build from the model");
  // Lowering it again would undo what pins and samples decided.
  if (!options.accuracy.pins.empty() || options.accuracy.max_error > 0) {
    log.write(Severity::warning, "the engine's layers keep their precisions: to change them, build from the model");
  }
  options.precision = source.precision;
  std::shared_ptr<Device> device = device_for(options, log);
  Blueprint blueprint = make_blueprint(*source.portable, device, options, log, [&](Blueprint& draft) {
    draft.portable = source.portable;
    draft.narrowed = source.narrowed;
    draft.weights = source.weights;
  });
  return {std::move(blueprint), std::move(device)};
}

BuildOptions Engine::options_for_more_plans(const Device& device) const {
  const std::shared_ptr<const Revision> source = state_->revisions.latest();
  // With a device that is named, one that has no compiler is an error, and is not replaced.
  return {.device = {device.target()}, .precision = source->blueprint.precision, .tuning = source->blueprint.tuning};
}

Engine Engine::derive(const GraphPtr& portable, std::shared_ptr<Device> device, const std::vector<NamedShapes>& shapes,
                      const Log& log) const {
  const std::shared_ptr<const Revision> source = state_->revisions.latest();
  BuildOptions options = options_for_more_plans(*device);
  options.shapes = shapes;
  Blueprint blueprint = make_blueprint(*portable, device, options, log, [&](Blueprint& draft) {
    draft.portable = portable;
    draft.narrowed = source->blueprint.narrowed;
  });
  const LoadedPlans* lender = device == source->device ? source->loaded.get() : nullptr;
  return {with_weights(std::move(blueprint), state_->revisions.weights()), std::move(device), true, lender};
}

Engine Engine::load(const std::string& path, const LoadOptions& options, const Log& log) {
  const SharedBytes file = read_engine_file(path);
  const std::shared_ptr<Device> device = open_device(options.device, log);
  try {
    return load(file, device, options, log);
  } catch (const Error& error) {
    throw error.within(quote(path));
  }
}

Engine Engine::load(const SharedBytes& file, const LoadOptions& options, const Log& log) {
  return load(file, open_device(options.device, log), options, log);
}

Engine Engine::load(const SharedBytes& file, std::shared_ptr<Device> device, const LoadOptions& options,
                    const Log& log) {
  const EngineFile engine_file(owned_and_aligned(file));
  Blueprint blueprint = engine_file.read();
  if (device && plans_for(blueprint, *device) == nullptr) plan_again(engine_file, blueprint, device, options, log);
  return {std::move(blueprint), std::move(device), options.replan};
}

void Engine::save(const std::string& path) const {
  write_file(path, [this](const WriteBytes& to_file) { write(to_file); });
}

void Engine::write(const WriteBytes& write) const { write_engine(blueprint(), write); }

Weights Engine::weights() const { return state_->revisions.weights(); }

ops::Weight Engine::weight(const std::string& name) const { return state_->revisions.weight(name); }

void Engine::refit(const NamedTensors& weights) const {
  const std::shared_ptr<const Revision> revision = state_->revisions.latest();
  const NamedTensors changed = checked_copies(weights, this->weights(), revision->blueprint.constant_digests);
  if (!changed.empty()) state_->revisions.refit(changed);
}

void Engine::refit_from_file(NamedTensors tensors, const NamedTensors& in_nodes) const {
  const std::shared_ptr<const Revision> revision = state_->revisions.latest();
  const Weights known = weights();
  const auto knows = [&](const auto& entry) {
    return known.contains(entry.first) || revision->blueprint.constant_digests.contains(entry.first);
  };
  // They are sizes, or counters from training.
  std::erase_if(tensors, [&](const auto& entry) { return entry.second.dtype() == DType::i64 && !knows(entry); });
  std::ranges::copy_if(in_nodes, std::inserter(tensors, tensors.end()), knows);
  require(!tensors.empty(), "it holds no weights");
  refit(tensors);
}

Engine Engine::without_weights() const {
  require(!weights().empty(), "only the weights that can be refitted can be left out: build the engine as refittable");
  return {state_->revisions.latest()->blueprint, nullptr};
}

void Engine::synchronize(Stream stream) const {
  if (!state_->device) return;
  state_->device->synchronize(stream);
  if (const auto failure = state_->unread.take_failure(stream)) report_earlier_failure(*failure, state_->revisions, {});
}

const std::vector<Port>& Engine::inputs() const { return state_->ports.inputs; }
const std::vector<Port>& Engine::outputs() const { return state_->ports.outputs; }
const std::shared_ptr<const ModelSource>& Engine::source() const { return state_->source; }
bool Engine::is_deferred() const { return state_->is_deferred; }
size_t Engine::input_index(std::string_view name) const { return index_of(name, inputs(), "input"); }
size_t Engine::output_index(std::string_view name) const { return index_of(name, outputs(), "output"); }
const std::shared_ptr<Device>& Engine::device() const { return state_->device; }
GraphPtr Engine::portable_graph() const { return state_->revisions.latest()->blueprint.portable; }
const std::string& Engine::note() const { return state_->note; }
const std::string& Engine::calibration_cache() const { return state_->calibration_cache; }

std::vector<Ints> Engine::default_shapes() const {
  Bindings hint = state_->revisions.latest()->blueprint.hints.at(0);
  std::vector<Ints> shapes;
  for (const Port& input : inputs()) {
    // An engine that is deferred has no hints.
    for (const std::string& symbol : symbols_in(input.type.shape)) hint.emplace(symbol, 1);
    shapes.push_back(evaluate(input.type.shape, hint));
  }
  return shapes;
}

EngineDescription Engine::describe() const {
  const std::shared_ptr<const Revision> revision = state_->revisions.latest();
  EngineDescription description = describe_blueprint(blueprint());
  description.squeezed_axes = revision->blueprint.squeezed_axes;
  if (is_deferred()) description.plans.clear();
  if (revision->loaded) description.device_weight_bytes = revision->loaded->constant_bytes();
  return description;
}

Blueprint Engine::blueprint() const { return with_weights(state_->revisions.latest()->blueprint, weights()); }
Revisions& Engine::revisions() const { return state_->revisions; }
Variants& Engine::variants() const { return state_->variants; }
UnreadStatuses& Engine::unread_statuses() const { return state_->unread; }

}  // namespace ingot
