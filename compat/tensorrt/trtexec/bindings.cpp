#include "bindings.hpp"

#include <algorithm>
#include <array>

#include "descriptions.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

/// Replaces each pattern by the inputs that it matches, unless they are also named in full.
NamedShapes expand_patterns(const NamedShapes& given, const std::vector<Value>& inputs) {
  NamedShapes shapes;
  for (const auto& [pattern, shape] : given) {
    bool found = false;
    for (const Value& input : inputs) {
      if (!matches(pattern, input.name())) continue;
      found = true;
      if (pattern == input.name() || !given.contains(input.name())) shapes[input.name()] = shape;
    }
    // Left for check_shapes to report.
    if (!found) shapes[pattern] = shape;
  }
  return shapes;
}

/// An input of integers with a fixed length may itself be a shape. The flags then give its elements.
bool gives_elements(const Shape& given, const Value& input) {
  const Shape shape = input.shape();
  const bool integers = input.type() == INGOT_INT32 || input.type() == INGOT_INT64;
  return integers && shape.size() <= 1 && given != shape && std::ssize(given) == (shape.empty() ? 1 : shape[0]);
}

NamedShapes checked_shapes(const NamedShapes& given, const std::vector<Value>& inputs) {
  NamedShapes shapes = expand_patterns(given, inputs);
  for (const Value& input : inputs) {
    const auto entry = shapes.find(input.name());
    if (entry != shapes.end() && gives_elements(entry->second, input)) entry->second = input.shape();
  }
  check_shapes(shapes, inputs);
  return shapes;
}

DataType shown_type(DataType type) {
  if (type == INGOT_FLOAT64) return INGOT_FLOAT32;
  return type == INGOT_INT64 && followed_release().major < 10 ? INGOT_INT32 : type;
}

}  // namespace

void load_raw(const std::string& path, const std::string& what, const Tensor& tensor) {
  const std::string contents = read_file(path);
  if (contents.size() == 2 * tensor.bytes() && !contents.empty()) {
    warn("{} is twice the size of the tensor, so only its first half is used", quote(path));
  } else if (contents.size() != tensor.bytes()) {
    fail("{} is {}{}, which takes {}, but {} holds {}", what, type_name(tensor.type()), shape_text(tensor.shape()),
         counted(tensor.bytes(), "byte"), quote(path), contents.size());
  }
  std::copy_n(contents.data(), tensor.bytes(), static_cast<char*>(tensor.data()));
}

std::string short_type_name(const std::string& name) {
  if (name == "bfloat16") return "bf16";
  if (name == "float8_e4m3fn") return "fp8";
  return name.starts_with("float") ? "fp" + name.substr(5) : name;
}

NamedShapes tuning_shapes(const ShapeProfile& profile, const std::vector<Value>& inputs) {
  NamedShapes shapes = checked_shapes(profile.opt, inputs);
  checked_shapes(profile.min, inputs);
  checked_shapes(profile.max, inputs);

  std::map<std::string, int64_t> sizes;
  for (const Value& input : inputs) {
    if (!shapes.contains(input.name())) continue;
    const std::vector<std::string> symbols = input.shape_text();
    for (size_t axis = 0; axis < symbols.size(); ++axis) sizes[symbols[axis]] = shapes[input.name()][axis];
  }
  for (const Value& input : inputs) {
    if (shapes.contains(input.name())) continue;
    Shape& shape = shapes[input.name()] = input.shape();
    const std::vector<std::string> symbols = input.shape_text();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == INGOT_DYNAMIC) shape[axis] = sizes.try_emplace(symbols[axis], 1).first->second;
    }
    if (shape != input.shape()) {
      warn("Input {} is dynamic and no flag gives its shape, so it is {}", quote(input.name()), shape_text(shape));
    }
  }
  return shapes;
}

std::string profile_json(const ShapeProfile& profile, const NamedShapes& tuned, const std::vector<Value>& inputs) {
  const auto filled = [&](const NamedShapes& given) {
    NamedShapes shapes = checked_shapes(given, inputs);
    shapes.insert(tuned.begin(), tuned.end());
    return shapes;
  };
  const std::array<NamedShapes, 3> bounds = {filled(profile.min), tuned, filled(profile.max)};
  std::vector<std::string> entries;
  for (const Value& input : inputs) {
    if (std::ranges::count(input.shape(), INGOT_DYNAMIC) == 0) continue;
    std::vector<std::string> shapes;
    for (const NamedShapes& bound : bounds) shapes.push_back(shape_text(bound.at(input.name())));
    entries.push_back(text("{}: [{}]", json_string(input.name()), join(shapes)));
  }
  return '{' + join(entries) + '}';
}

std::string values_json(const ShapeProfile& profile, const std::vector<ShapeProfile>& all,
                        const std::vector<Value>& inputs) {
  std::vector<std::string> entries;
  for (const Value& input : inputs) {
    const auto parts_of = [&](const ShapeProfile& each) {
      std::vector<Shape> parts;
      for (const NamedShapes* part : {&each.min, &each.opt, &each.max}) {
        // As TensorRT does, take ones for a shape tensor that has no values.
        parts.push_back(
            expand_patterns(*part, inputs)
                .try_emplace(input.name(), Shape(std::max<int64_t>(input.shape().empty() ? 1 : input.shape()[0], 0), 1))
                .first->second);
      }
      return parts;
    };
    const auto has_values = [&](const ShapeProfile& each) {
      return expand_patterns(each.opt, inputs).contains(input.name()) &&
             std::ranges::any_of(parts_of(each), [&](const Shape& part) { return gives_elements(part, input); });
    };
    if (std::ranges::none_of(all, has_values)) continue;
    std::vector<std::string> bounds;
    for (const Shape& part : parts_of(profile)) bounds.push_back(shape_text(part));
    entries.push_back(text("{}: [{}]", json_string(input.name()), join(bounds)));
  }
  return '{' + join(entries) + '}';
}

std::vector<DataType> types_asked_for(const std::optional<Flag>& formats, const std::vector<Value>& ports) {
  // An 8-bit float or a signed byte would need a scale.
  constexpr std::array<DataType, 7> castable = {INGOT_FLOAT32, INGOT_FLOAT16, INGOT_BFLOAT16, INGOT_INT32,
                                                INGOT_INT64,   INGOT_UINT8,   INGOT_BOOL};
  const std::vector<std::string> entries = split(formats ? formats->value : "chw", ',');
  if (entries.size() != 1 && entries.size() != ports.size()) {
    formats->reject(text("one entry for all, or one for each of {}", counted(ports.size(), "tensor")));
  }
  std::vector<DataType> types;
  for (const Value& port : ports) {
    const std::string& entry = entries[entries.size() == 1 ? 0 : types.size()];
    const size_t colon = entry.find(':');
    if (std::ranges::count(split(entry.substr(colon + 1), '+'), "chw") == 0) {
      fail("Not supported: {}={}: inputs and outputs are row-major, which is chw", formats->name, printable(entry));
    }
    // An entry with no type is TensorRT 11's.
    const auto is_named = [&](DataType type) {
      return colon == std::string::npos || entry.substr(0, colon) == short_type_name(type_name(type));
    };
    const auto found = std::ranges::find_if(castable, is_named);
    const DataType own = shown_type(port.type());
    if (!is_named(own) && found == castable.end()) {
      fail("Not supported: {}={}: {} can be cast only to fp32, fp16, bf16, int32, int64, uint8 or bool", formats->name,
           printable(entry), quote(port.name()));
    }
    types.push_back(is_named(own) ? own : *found);
  }
  return types;
}

void check_formats(const std::optional<Flag>& formats, const std::vector<Value>& ports) {
  if (!formats) return;
  const std::vector<DataType> types = types_asked_for(formats, ports);
  for (size_t index = 0; index < ports.size(); ++index) {
    if (types[index] == ports[index].type()) continue;
    fail("{}: the engine was built with {} as {}", formats->name, quote(ports[index].name()),
         short_type_name(type_name(ports[index].type())));
  }
}

std::vector<Tensor> make_inputs(const Settings& settings, const Engine& engine, const NamedShapes& tuned,
                                const TensorFiles& files) {
  const std::vector<Value> ports = engine.inputs();
  std::vector<Tensor> tensors(ports.size());

  NamedShapes given = expand_patterns(settings.shapes, ports);
  const NamedShapes asked = checked_shapes(given, ports);
  if (settings.use_profile < settings.profiles.size()) {
    given.merge(expand_patterns(settings.profiles[settings.use_profile].opt, ports));
  }
  for (size_t index = 0; index < ports.size(); ++index) {
    const Value& port = ports[index];
    if (!given.contains(port.name()) || !gives_elements(given[port.name()], port)) continue;
    tensors[index] = Tensor::of<int64_t>(port.shape(), given[port.name()]).convert(port.type());
  }
  generate_missing_inputs(tensors, engine, {asked.empty() ? tuned : asked});

  for (const auto& [pattern, file] : files) {
    bool found = false;
    for (size_t index = 0; index < ports.size(); ++index) {
      if (!matches(pattern, ports[index].name())) continue;
      found = true;
      load_raw(file.value, "Input " + quote(ports[index].name()), tensors[index]);
    }
    if (!found) fail("--loadInputs: the model has no input named {}", quote(pattern));
  }
  return tensors;
}

}  // namespace ingot::cli::trtexec
