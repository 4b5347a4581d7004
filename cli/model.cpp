#include "model.hpp"

#include "console.hpp"
#include "files.hpp"

namespace ingot::cli {

bool holds_engine(const std::string& path) {
  if (is_pipe(path)) fail("{} is a pipe, but a model is read more than once: save it to a file", quote(path));
  return is_engine_file(path);
}

Model::Model(Arguments arguments)
    : arguments_(std::move(arguments)),
      is_engine_file_(holds_engine(arguments_.model)),
      arrays_(read_arrays(arguments_.inputs)) {}

void Model::parse() {
  if (std::exchange(parsed_, true)) return;
  for (const GivenArray& array : arrays_) network_.fix_input(array.name, array.tensor);
  network_.parse_file(arguments_.model);
}

Engine Model::open(bool every_input) {
  if (is_engine_file_) {
    Engine engine = Engine::load(arguments_.model, options());
    match(engine.inputs(), every_input);
    return engine;
  }
  parse();
  match(network_.inputs(), every_input);
  return Engine::build(network_, options_with_shapes(network_.inputs()));
}

Engine Model::rebuild() {
  const Engine source = Engine::load(arguments_.model, Options().device("none"));
  const std::vector<Value> ports = source.inputs();
  match(ports, false);
  if (arguments_.shapes.empty()) {
    NamedShapes& shapes = arguments_.shapes.emplace_back();
    for (size_t input = 0; input < ports.size(); ++input) shapes[ports[input].name()] = source.default_shape(input);
  }
  return source.rebuild(options_with_shapes(ports));
}

Options Model::options() const {
  Options options;
  if (!arguments_.device.empty()) options.device(arguments_.device);
  if (!arguments_.precision.empty()) options.precision(arguments_.precision);
  for (const std::string& target : arguments_.targets) options.add_target(target);
  options.threads(arguments_.threads).replan(!arguments_.no_replan).on_log(log);
  options.on_progress([](const std::string& stage, int64_t done, int64_t total) {
    show_progress(stage, done, total);
    return true;
  });
  return options;
}

void Model::match(const std::vector<Value>& ports, bool every_input) {
  for (const NamedShapes& shapes : arguments_.shapes) check_shapes(shapes, ports);
  inputs_ = match_inputs(arrays_, ports);
  if (every_input) require_all_inputs(inputs_, ports);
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

}  // namespace ingot::cli
