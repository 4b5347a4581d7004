#include "inputs.hpp"

#include <algorithm>
#include <random>

#include "arrays/npy.hpp"
#include "arrays/zip.hpp"
#include "console.hpp"
#include "file_names.hpp"
#include "files.hpp"
#include "paths.hpp"
#include "pictures/batches.hpp"

namespace ingot::cli {
namespace {

using Naming = GivenArray::Naming;

/// Both a name and a path may hold '=', so the split is the first that leaves a file.
std::pair<std::string, std::string> split_name_and_file(const std::string& argument) {
  const size_t first = argument.find('=');
  if (first == std::string::npos || exists(argument)) return {"", argument};
  size_t split = first;
  while (split != std::string::npos && !exists(argument.substr(split + 1))) split = argument.find('=', split + 1);
  if (split == std::string::npos) split = first;
  return {argument.substr(0, split), argument.substr(split + 1)};
}

std::vector<GivenArray> parse_npz(std::string_view contents, const std::string& file) {
  constexpr std::string_view suffix = ".npy";
  std::vector<GivenArray> arrays;
  for (const ZipMember& member : open_zip(Contents::in_memory(contents), suffix)) {
    const std::string name = member.name.substr(0, member.name.size() - suffix.size());
    // numpy.savez calls its positional arguments arr_0, arr_1, ...
    arrays.push_back({parse_npy(member.read(UINT64_MAX)), file, name.starts_with("arr_") ? "" : name, Naming::archive});
  }
  if (arrays.empty()) fail("the archive holds no NumPy arrays; save them with numpy.savez");
  return arrays;
}

std::vector<GivenArray> parse_arrays(std::string_view contents, const std::string& file) {
  if (contents.empty()) fail("it is empty");
  if (is_npy(contents)) return {{parse_npy(contents), file}};
  if (is_zip(contents)) return parse_npz(contents, file);
  if (is_picture(contents)) fail("a picture cannot come from a pipe: save it to a file");
  try {
    std::string name;
    const Tensor tensor = Tensor::from_onnx(contents.data(), contents.size(), &name);
    return {{tensor, file, name, Naming::message}};
  } catch (const Error&) {
    if (file.ends_with(".pb")) throw;
    fail("it is not a .npy, .npz or ONNX .pb file, nor a JPEG or PNG picture; save the array with numpy.save");
  }
}

/// None if the path is neither a picture nor a folder.
std::vector<std::string> pictures_at(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(as_path(path), ignored)) {
    std::vector<std::string> pictures = pictures_in(path);
    if (pictures.empty()) fail("the folder {} holds no JPEG or PNG pictures; subfolders are not searched", quote(path));
    return pictures;
  }
  if (fs::is_regular_file(as_path(path), ignored) && is_picture(Contents::of_file(path).start())) return {path};
  return {};
}

GivenArray pick_named(const std::vector<GivenArray>& arrays, const std::string& name) {
  const auto found = arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, name, &GivenArray::name);
  if (found == arrays.end()) fail("it holds {} arrays, and none is named {}", arrays.size(), quote(name));
  return {found->tensor, found->file, name, Naming::user};
}

std::string signature(const Value& input) {
  return text("{}[{}]", type_name(input.type()), printable(join(input.shape_text())));
}

std::string listing(const std::vector<Value>& inputs) {
  std::vector<std::string> items;
  items.reserve(inputs.size());
  for (const Value& input : inputs) items.push_back(text("{} ({})", quote(input.name()), signature(input)));
  return items.empty() ? "none" : join(items);
}

size_t position_of(const std::string& name, const std::vector<Value>& inputs) {
  return std::ranges::find(inputs, name, &Value::name) - inputs.begin();
}

/// Of an array whose name, if it has one, is no input's.
bool is_unnamed(const GivenArray& array) { return array.name.empty() || array.naming == Naming::message; }

bool fits(const Shape& shape, const Value& input) {
  if (input.shape_text() == std::vector<std::string>{"any_shape"}) return true;
  return std::ranges::equal(shape, input.shape(),
                            [](int64_t size, int64_t wanted) { return wanted == INGOT_DYNAMIC || size == wanted; });
}

/// Numbers are converted within their kind. Integers for floats, or the reverse, are more likely the wrong file.
Tensor adapted(const GivenArray& array, const Value& input) {
  const Tensor& tensor = array.tensor;
  const std::string mismatch = text("input {} expects {}, but {} holds {}{}", quote(input.name()), signature(input),
                                    quote(array.file), type_name(tensor.type()), shape_text(tensor.shape()));
  if (!fits(tensor.shape(), input)) fail("{}: the shape differs", mismatch);
  if (tensor.type() == input.type()) return tensor;
  if (is_float(tensor.type()) != is_float(input.type()) || tensor.type() == INGOT_STRING) {
    fail("{}: the type differs; if it is the right array, convert it with astype", mismatch);
  }
  try {
    const Tensor converted = tensor.convert(input.type());
    log(INGOT_LOG_INFO, text("note: converted {} from {} to {} for input {}", quote(array.file),
                             type_name(tensor.type()), type_name(input.type()), quote(input.name())));
    return converted;
  } catch (const Error& error) {
    fail("{}: {}", mismatch, error.what());
  }
}

Tensor generated(DataType type, const Shape& shape, std::mt19937& random) {
  if (type == INGOT_STRING) return {type, shape};
  // One is a valid token, mask, length and index almost anywhere, which random integers are not.
  Tensor tensor(INGOT_FLOAT32, shape);
  std::normal_distribution<float> normal;
  const bool floats = is_float(type);
  std::generate_n(tensor.data<float>(), tensor.count(), [&] { return floats ? normal(random) : 1.0F; });
  return type == INGOT_FLOAT32 ? tensor : tensor.convert(type);
}

}  // namespace

bool is_float(DataType type) { return type_name(type).find("float") != std::string::npos; }

std::vector<GivenArray> read_arrays(const std::vector<std::string>& arguments) {
  std::vector<GivenArray> result;
  for (const std::string& argument : arguments) {
    const auto [name, file] = split_name_and_file(argument);
    if (std::vector<std::string> pictures = pictures_at(file); !pictures.empty()) {
      result.push_back({.file = file, .name = name, .pictures = std::move(pictures)});
      continue;
    }
    const std::string contents = read_file(file);
    try {
      std::vector<GivenArray> arrays = parse_arrays(contents, file);
      if (!name.empty()) arrays = {pick_named(arrays, name)};
      result.insert(result.end(), arrays.begin(), arrays.end());
    } catch (const std::runtime_error& error) {
      fail("cannot use {}: {}", quote(file), error.what());
    }
  }
  return result;
}

std::vector<const GivenArray*> assign_arrays(const std::vector<GivenArray>& arrays, const std::vector<Value>& inputs) {
  std::vector<const GivenArray*> assigned(inputs.size());
  std::vector<const GivenArray*> unnamed;
  std::vector<std::string> files;
  for (const GivenArray& array : arrays) {
    if (const size_t position = position_of(array.name, inputs); position < inputs.size()) {
      if (assigned[position] != nullptr) fail("input {} is given twice", quote(array.name));
      assigned[position] = &array;
    } else if (is_unnamed(array)) {
      unnamed.push_back(&array);
      // The name of an archive says nothing of each array in it.
      const bool is_alone =
          array.naming != Naming::archive || std::ranges::count(arrays, array.file, &GivenArray::file) == 1;
      files.push_back(is_alone ? array.file : "");
    }
  }

  std::vector<std::string> left;
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (assigned[position] == nullptr) left.push_back(inputs[position].name());
  }
  const std::vector<size_t> chosen = inputs_for_files(files, left);
  for (size_t i = 0; i < unnamed.size(); ++i) {
    if (chosen[i] < left.size()) assigned[position_of(left[chosen[i]], inputs)] = unnamed[i];
  }
  return assigned;
}

std::vector<Tensor> match_inputs(const std::vector<GivenArray>& arrays, const std::vector<Value>& inputs) {
  const std::vector<const GivenArray*> assigned = assign_arrays(arrays, inputs);
  std::vector<Tensor> tensors(inputs.size());
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (assigned[position] != nullptr) tensors[position] = adapted(*assigned[position], inputs[position]);
  }

  for (const GivenArray& array : arrays) {
    if (std::ranges::count(assigned, &array) > 0) continue;
    if (is_unnamed(array)) {
      fail("too many inputs: none is left for {}. The model's inputs are: {}", quote(array.file), listing(inputs));
    }
    const std::string problem = text("the model has no input named {} (from {})", quote(array.name), quote(array.file));
    if (array.naming == Naming::user || std::ranges::count(assigned, nullptr) > 0) {
      fail("{}. Its inputs are: {}", problem, listing(inputs));
    }
    log(INGOT_LOG_INFO, text("note: {}, so that array is not used", problem));
  }
  return tensors;
}

void require_all_inputs(const std::vector<Tensor>& tensors, const std::vector<Value>& inputs) {
  std::vector<Value> missing;
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (!tensors[position]) missing.push_back(inputs[position]);
  }
  if (missing.empty()) return;
  fail("missing {}: {}; use --input NAME=FILE", missing.size() == 1 ? "input" : "inputs", listing(missing));
}

void check_shapes(const NamedShapes& shapes, const std::vector<Value>& inputs) {
  for (const auto& [name, shape] : shapes) {
    const size_t position = position_of(name, inputs);
    if (position == inputs.size()) {
      fail("--shapes: the model has no input named {}. Its inputs are: {}", quote(name), listing(inputs));
    }
    if (!fits(shape, inputs[position])) {
      fail("input {} expects {}, but --shapes gives the shape {}", quote(name), signature(inputs[position]),
           shape_text(shape));
    }
  }
}

void generate_missing_inputs(std::vector<Tensor>& tensors, const Engine& engine,
                             const std::vector<NamedShapes>& shapes) {
  const std::vector<Value> inputs = engine.inputs();
  NamedShapes known = shapes.empty() ? NamedShapes() : shapes.front();
  // A batch size given for one input holds for the others that share it.
  std::map<std::string, int64_t> sizes;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const std::string name = inputs[position].name();
    if (tensors[position]) known[name] = tensors[position].shape();
    if (!known.contains(name)) continue;
    const std::vector<std::string> symbols = inputs[position].shape_text();
    for (size_t axis = 0; axis < symbols.size(); ++axis) sizes[symbols[axis]] = known[name][axis];
  }

  std::mt19937 random(0);
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (tensors[position]) continue;
    const Value& input = inputs[position];
    Shape shape = engine.default_shape(position);
    const std::vector<std::string> symbols = input.shape_text();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (sizes.contains(symbols[axis])) shape[axis] = sizes[symbols[axis]];
    }
    tensors[position] = generated(input.type(), known.contains(input.name()) ? known[input.name()] : shape, random);
  }
}

}  // namespace ingot::cli
