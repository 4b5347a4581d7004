#include "runtime/program.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

Port port_of(const Value& value, bool is_input, size_t index, const Note& note) {
  Port port = {value.name(), is_input, index, DataType::kFLOAT, value.shape()};
  try {
    port.type = tensorrt_type(value.type());
  } catch (const ingot::Error& error) {
    fail("the engine's tensor ", quote(port.name), ": ", error.what());
  }
  if (note.max_batch > 0) {
    require(!port.shape.empty(), "the engine's tensor ", quote(port.name), " has no batch");
    port.is_batched = port.shape.front() == INGOT_DYNAMIC;
    port.shape.erase(port.shape.begin());
  }
  if (is_input) port.shape = narrowed(port.name, port.shape, note.profiles);
  const bool has_values = !note.values.empty() && note.values.front().contains(port.name);
  port.is_on_host = has_values || std::ranges::count(note.on_host, port.name) > 0;
  port.holds_sizes = is_input ? has_values : port.is_on_host;
  return port;
}

}  // namespace

Shape narrowed(const std::string& input, Shape shape, const std::vector<ProfileShapes>& profiles) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> sizes;
    for (const ProfileShapes& profile : profiles) {
      if (!profile.contains(input)) return shape;
      for (const Shape& bound : profile.at(input)) sizes.push_back(bound.at(axis));
    }
    if (!sizes.empty() && std::ranges::count(sizes, sizes.front()) == std::ssize(sizes)) shape[axis] = sizes.front();
  }
  return shape;
}

Program::Program(const ingot::Engine& engine, std::optional<Gpu> gpu, int release)
    : engine(engine), gpu(std::move(gpu)), release(release), note(read_note(engine.note())) {
  for (const Value& input : engine.inputs()) ports.push_back(port_of(input, true, input_count++, note));
  for (const Value& output : engine.outputs())
    ports.push_back(port_of(output, false, ports.size() - input_count, note));
  for (size_t profile = 0; profile < profile_count(); ++profile) {
    for (const Port& port : ports)
      binding_names.push_back(profile == 0 ? port.name : text(port.name, " [profile ", profile, ']'));
  }

  for (const ProfileShapes& profile : note.values) {
    for (const auto& [input, bounds] : profile) {
      for (const Shape& values : bounds) narrow_values[&values].assign(values.begin(), values.end());
    }
  }

  const auto is_open = [](const Port& port) { return !is_static(port.shape); };
  const auto outputs = ports.begin() + static_cast<ptrdiff_t>(input_count);
  if (std::none_of(outputs, ports.end(), is_open)) return;
  // Where the profiles leave the inputs no freedom, the outputs have none either.
  const bool is_fixed = note.max_batch == 0 && std::none_of(ports.begin(), outputs, is_open);
  ingot::Context context(engine);
  for (Port& port : ports) {
    if (port.is_input) context.set_input_shape(port.index, is_fixed ? port.shape : engine.default_shape(port.index));
    if (port.is_input) continue;
    port.is_sized_late = !is_static(context.output_shape(port.index));
    if (is_fixed) port.shape = context.output_shape(port.index);
  }
}

const Port* Program::find(const char* name) const {
  const auto found = name ? std::ranges::find(binding_names, name) : binding_names.end();
  return found == binding_names.end() ? nullptr : &ports[(found - binding_names.begin()) % ports.size()];
}

const Port& Program::port(const char* name) const {
  if (const Port* found = find(name)) return *found;
  std::string names;
  for (const Port& port : ports) names += (names.empty() ? "" : ", ") + quote(port.name);
  fail("the engine has no such tensor", name ? " as " + quote(name) : "", ": it has ", names);
}

const Bounds* Program::bounds(const Port& input, int32_t profile) const {
  require(profile >= 0 && profile < profile_count(), "there is no profile ", profile, ": the engine has ",
          profile_count());
  if (note.profiles.empty() || !note.profiles[profile].contains(input.name)) return nullptr;
  return &note.profiles[profile].at(input.name);
}

const Bounds* Program::values(const Port& input, int32_t profile) const {
  return has_index(note.values, profile) && input.is_input && input.holds_sizes ? &note.values[profile].at(input.name)
                                                                                : nullptr;
}

size_t Program::arena_bytes() const {
  if (*arena_bytes_ >= 0) return *arena_bytes_;
  ingot::Context context(engine);
  size_t most = 0;
  for (int32_t profile = 0; profile < profile_count(); ++profile) {
    for (const OptProfileSelector which : {OptProfileSelector::kOPT, OptProfileSelector::kMAX}) {
      for (size_t input = 0; input < input_count; ++input) {
        const Bounds* given = bounds(ports[input], profile);
        context.set_input_shape(input, given ? bound(*given, which) : engine.default_shape(input));
      }
      most = std::max(most, context.arena_bytes());
    }
  }
  int64_t none = -1;
  arena_bytes_->compare_exchange_strong(none, static_cast<int64_t>(most));
  return *arena_bytes_;
}

}  // namespace nvinfer1::library
