#include "model.hpp"

#include <algorithm>
#include <exception>

#include "console.hpp"
#include "files.hpp"
#include "paths.hpp"
#include "pictures/batches.hpp"
#include "samples.hpp"

namespace ingot::cli {
namespace {

bool holds_calibration_cache(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(as_path(path), ignored) &&
         Contents::of_file(path).start().find("TRT-") != std::string::npos;
}

/// The start of the entry with which Ingot's own caches name the model's weights; empty for any other cache.
std::string weights_named_in(const std::string& cache) {
  const size_t start = std::min(cache.find("\n(weights "), cache.size());
  return cache.substr(start, cache.find(')', start) - start);
}

/// With `trusted`, a cache that does not name its weights wins over samples too.
void add_calibration_cache(Options& options, const std::string& path, std::string contents, bool trusted) {
  if (trusted && !contents.empty() && weights_named_in(contents).empty()) {
    contents.resize(contents.find_last_not_of('\0') + 1);
    contents += "\n(weights any): 3f800000";
  }
  try {
    options.calibration_cache(contents);
  } catch (const Error& error) {
    fail("cannot use {}: {}", quote(path), error.what());
  }
}

/// Replaces a cache that is out of date, but not one that came from elsewhere, which may be hard to make again.
void update_calibration_cache(const std::string& path, const std::string& old, const std::string& fresh) {
  if (old.empty() || !weights_named_in(old).empty()) {
    if (fresh != old) write_file(path, {fresh});
    return;
  }
  log(INGOT_LOG_WARNING, text("the ranges were measured on the samples, and {} is neither used nor replaced, since it "
                              "does not name its weights: delete it to have it written, or leave out --calibration",
                              quote(path)));
}

/// Whether each input has the array that `Network::fix_input` gives it: the one of its name, or the next with none.
bool are_in_given_order(const std::vector<const GivenArray*>& assigned, const std::vector<Value>& ports) {
  std::vector<const GivenArray*> unnamed;
  for (size_t input = 0; input < ports.size(); ++input) {
    const GivenArray* array = assigned[input];
    if (array != nullptr && array->name == ports[input].name()) continue;
    if (array != nullptr && !array->name.empty()) return false;
    unnamed.push_back(array);
  }
  while (!unnamed.empty() && unnamed.back() == nullptr) unnamed.pop_back();
  return std::ranges::count(unnamed, nullptr) == 0 && std::ranges::is_sorted(unnamed);
}

bool is_folder(const GivenArray& array) { return !array.pictures.empty() && array.pictures[0] != array.file; }

}  // namespace

bool holds_engine(const std::string& path) {
  if (is_pipe(path)) fail("{} is a pipe, but a model is read more than once: save it to a file", quote(path));
  return is_engine_file(path);
}

Engine refitted(const Engine& engine, const Arguments& arguments) {
  for (const std::string& path : arguments.weights) engine.refit_file(path);
  return engine;
}

Model::Model(Arguments arguments)
    : arguments_(std::move(arguments)),
      is_engine_file_(holds_engine(arguments_.model)),
      arrays_(read_arrays(arguments_.inputs)),
      network_(empty_network()) {
  if (is_engine_file_ && !arguments_.refittable.empty()) fail("--refittable needs the ONNX model, not an engine");
}

Network Model::empty_network() const {
  Network network;
  if (allows_late_planning_) network.allow_late_planning();
  for (const std::string& pattern : arguments_.refittable) {
    pattern.empty() ? network.make_refittable() : network.make_refittable(pattern);
  }
  const bool needs_weights = arguments_.without_weights || !arguments_.weights.empty();
  if (needs_weights && arguments_.refittable.empty()) network.make_refittable();
  for (const NamedShapes& shapes : arguments_.shapes) {
    for (const auto& [name, shape] : shapes) network.fix_rank(name, shape.size());
  }
  return network;
}

void Model::parse() {
  if (std::exchange(parsed_, true)) return;
  std::exception_ptr failure;
  // A picture has no tensor yet, so it cannot keep its place among arrays that go by order.
  const size_t picture_count = std::ranges::count(arrays_, nullptr, [](auto& array) { return array.tensor.handle(); });
  for (const GivenArray& array : arrays_) {
    if (picture_count == 0) network_.fix_input(array.name, array.tensor);
  }
  try {
    network_.parse_file(arguments_.model);
  } catch (const Error&) {
    failure = std::current_exception();
  }

  // Only now are the inputs' names known. If they put the arrays elsewhere, the wrong ones may have decided axes.
  const std::vector<Value> ports = network_.inputs();
  const std::vector<const GivenArray*> assigned = assign_arrays(arrays_, ports);
  if (picture_count == 0 ? are_in_given_order(assigned, ports) : picture_count == arrays_.size()) {
    if (failure) std::rethrow_exception(failure);
    return;
  }
  network_ = empty_network();
  for (size_t input = 0; input < ports.size(); ++input) {
    const GivenArray* array = assigned[input];
    if (array != nullptr && array->tensor) network_.fix_input(ports[input].name(), array->tensor);
  }
  network_.parse_file(arguments_.model);
}

Engine Model::open(bool every_input) {
  if (is_engine_file_) {
    const AccuracyArguments& accuracy = arguments_.accuracy;
    if (arguments_.source.empty() &&
        (!accuracy.pins.empty() || !accuracy.ranges.empty() || accuracy.max_error > 0 || !accuracy.weights.empty())) {
      log(INGOT_LOG_WARNING,
          "an engine's precision was settled when it was built, so the flags for accuracy do nothing");
    }
    Engine engine = refitted(Engine::load(arguments_.model, options()), arguments_);
    match(engine.inputs(), every_input);
    return engine;
  }
  parse();
  match(network_.inputs(), every_input);
  const auto build = [&](const Options& options) { return Engine::build(network_, options); };
  return refitted(build_with(network_.inputs(), build), arguments_);
}

Engine Model::build() {
  allows_late_planning_ = arrays_.empty() && arguments_.accuracy.calibration.empty();
  network_ = empty_network();
  return open();
}

Engine Model::rebuild() {
  const Engine source = refitted(Engine::load(arguments_.model, Options().device("none")), arguments_);
  const std::vector<Value> ports = source.inputs();
  match(ports, false);
  if (arguments_.shapes.empty()) {
    NamedShapes& shapes = arguments_.shapes.emplace_back();
    for (size_t input = 0; input < ports.size(); ++input) shapes[ports[input].name()] = source.default_shape(input);
  }
  return build_with(ports, [&](const Options& options) { return source.rebuild(options); });
}

Options Model::options() const {
  Options options;
  if (!arguments_.device.empty()) options.device(arguments_.device);
  if (!arguments_.precision.empty()) options.precision(arguments_.precision);
  for (const std::string& target : arguments_.targets) options.add_target(target);
  options.tuning(arguments_.tuning).threads(arguments_.threads).replan(!arguments_.no_replan).on_log(log);
  options.dump_folder(arguments_.dump_folder).max_rewrites(arguments_.max_rewrites).tactics(arguments_.tactics);
  options.on_progress([](const std::string& stage, int64_t done, int64_t total) {
    show_progress(stage, done, total);
    return true;
  });
  return options;
}

void Model::match(const std::vector<Value>& ports, bool every_input) {
  for (const NamedShapes& shapes : arguments_.shapes) check_shapes(shapes, ports);
  ports_ = ports;
  read_pictures(0);
  inputs_ = match_inputs(arrays_, ports);
  if (every_input) require_all_inputs(inputs_, ports);
}

size_t Model::run_count() const {
  const auto first = std::ranges::find_if(arrays_, is_folder);
  for (const GivenArray& other : arrays_) {
    if (!is_folder(other) || other.pictures.size() == first->pictures.size()) continue;
    fail("the pictures of {} and {} go in pairs, but there are {} and {}", quote(first->file), quote(other.file),
         first->pictures.size(), other.pictures.size());
  }
  return first == arrays_.end() ? 1 : first->pictures.size();
}

std::string Model::run_name(size_t run) const {
  const auto folder = std::ranges::find_if(arrays_, is_folder);
  return folder == arrays_.end() ? "" : path_text(as_path(folder->pictures[run]).filename());
}

void Model::select_run(size_t run) {
  if (std::exchange(selected_run_, run) != run) read_pictures(run);
}

void Model::read_pictures(size_t run) {
  const std::vector<const GivenArray*> assigned = assign_arrays(arrays_, ports_);
  inputs_.resize(ports_.size());
  for (GivenArray& array : arrays_) {
    const size_t input = std::ranges::find(assigned, &array) - assigned.begin();
    if (array.pictures.empty() || input == assigned.size()) continue;
    const PictureBatches batches(ports_[input], arguments_.pictures, arguments_.shapes);
    inputs_[input] = array.tensor = batches.read({array.pictures[is_folder(array) ? run : 0]}, 0);
  }
}

Options Model::options_with_shapes(const std::vector<Value>& ports) const {
  Options result = options();
  for (size_t plan = 0; plan < arguments_.shapes.size(); ++plan) {
    for (const auto& [name, shape] : arguments_.shapes[plan]) result.shape(name, shape, plan);
  }
  if (!arguments_.shapes.empty()) return result;
  for (size_t input = 0; input < ports.size(); ++input) {
    if (inputs_[input]) result.shape(ports[input].name(), inputs_[input].shape());
  }
  return result;
}

Engine Model::build_with(const std::vector<Value>& ports, const std::function<Engine(const Options&)>& make) const {
  const AccuracyArguments& accuracy = arguments_.accuracy;
  Options options = options_with_shapes(ports);
  if (!accuracy.weights.empty()) options.weights(accuracy.weights);
  if (!accuracy.method.empty()) options.calibration_method(accuracy.method);
  for (const auto& [name, range] : accuracy.ranges)
    name == "*" ? options.default_range(range) : options.range(name, range);
  for (const auto& [pattern, precision] : accuracy.pins) options.pin_precision(pattern, precision);
  options.max_error(accuracy.max_error);

  std::vector<std::string> sample_paths;
  std::ranges::remove_copy_if(accuracy.calibration, std::back_inserter(sample_paths), holds_calibration_cache);
  add_samples(options, sample_paths, ports);
  // One --input is there to find overflows, and is a poor basis for ranges.
  const bool trusts_cache = sample_paths.empty();
  for (const std::string& path : accuracy.calibration) {
    if (holds_calibration_cache(path)) add_calibration_cache(options, path, read_file(path), trusts_cache);
  }
  if (accuracy.cache.empty()) return make(options);

  const bool is_piped = is_pipe(accuracy.cache);
  const std::string old = is_piped || file_size(accuracy.cache) > 0 ? read_file(accuracy.cache) : "";
  if (old.empty()) {
    if (accuracy.calibration.empty() && accuracy.ranges.empty() && arrays_.empty()) {
      fail("the calibration cache {} is missing or empty: give --calibration DIR_OR_NPZ to make it",
           quote(accuracy.cache));
    }
    prepare_to_write(accuracy.cache, arguments_.model);
  } else if (trusts_cache) {
    add_calibration_cache(options, accuracy.cache, old, true);
  }
  const Engine engine = make(options);
  const std::string fresh = engine.calibration_cache();
  const bool was_stale = !weights_named_in(old).empty() && weights_named_in(old) != weights_named_in(fresh);
  if (!fresh.empty() && !is_piped && (old.empty() || !trusts_cache || was_stale))
    update_calibration_cache(accuracy.cache, old, fresh);
  return engine;
}

void Model::add_samples(Options& options, const std::vector<std::string>& paths,
                        const std::vector<Value>& ports) const {
  if (!paths.empty()) {
    const auto files = std::make_shared<SampleFiles>(paths, ports, arguments_);
    options.samples([files](int64_t /*batch*/) { return files->next(); }, files->batch_count());
    return;
  }
  const bool is_wanted = arguments_.accuracy.samples_inputs || arguments_.accuracy.max_error > 0;
  if (!is_wanted || arrays_.empty() || std::ranges::count(inputs_, nullptr, &Tensor::handle) > 0) return;
  options.samples([this](int64_t batch) { return batch == 0 ? inputs_ : std::vector<Tensor>(); }, 1);
}

}  // namespace ingot::cli
