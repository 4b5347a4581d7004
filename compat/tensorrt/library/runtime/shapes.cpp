#include "runtime/shapes.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace nvinfer1::library {
namespace {

bool is_within(const Shape& numbers, const Bounds& bounds) {
  const auto& [min, opt, max] = bounds;
  return std::ranges::equal(min, numbers, std::less_equal()) && std::ranges::equal(numbers, max, std::less_equal());
}

/// Ingot could run others, but the program has sized its buffers by the profile.
void require_within(const Shape& numbers, const Bounds* bounds, int32_t profile, const Port& input) {
  if (!bounds || is_within(numbers, *bounds)) return;
  fail("profile ", profile, " takes input ", quote(input.name), " from ", shape_text(bounds->front()), " to ",
       shape_text(bounds->back()), ", and not as ", shape_text(numbers),
       input.holds_sizes ? text(", which is what it holds as ", ingot::type_name(ingot_type(input.type))) : "");
}

}  // namespace

Shapes::Shapes(const Program& program, ingot::Context& context, const std::vector<void*>& addresses)
    : program_(program),
      context_(context),
      addresses_(addresses),
      shapes_(program.input_count),
      elements_(program.input_count) {
  set_profile(0);
}

void Shapes::set_profile(int32_t profile) {
  require(profile >= 0 && profile < program_.profile_count(), "there is no profile ", profile);
  profile_ = profile;
  for (const Port& input : program_.inputs()) {
    const Bounds* bounds = program_.bounds(input, profile);
    std::optional<Shape>& shape = shapes_[input.index];
    if (bounds && shape && !is_within(*shape, *bounds)) shape.reset();
    if (bounds && bounds->front() == bounds->back()) give_shape(input, bounds->front());
    if (is_static(input.shape)) give_shape(input, input.shape);
  }
}

void Shapes::set_batch(int32_t batch) {
  require(batch >= 1 && batch <= program_.note.max_batch, "the batch must be 1 to ", program_.note.max_batch,
          ", as setMaxBatchSize said, but is ", batch);
  if (std::exchange(batch_, batch) == batch) return;
  for (const Port& input : program_.inputs()) give_shape(input, input.shape);
}

void Shapes::set_shape(const Port& input, const Shape& shape) {
  require(input.is_input, "only an input's shape can be set, and ", quote(input.name), " is an output");
  require_within(shape, program_.bounds(input, profile_), profile_, input);
  give_shape(input, shape);
}

void Shapes::give_shape(const Port& input, const Shape& shape) {
  Shape whole = shape;
  if (program_.note.max_batch > 0) whole.insert(whole.begin(), input.is_batched ? batch_ : 1);
  context_.set_input_shape(input.index, whole);
  shapes_[input.index] = shape;
  has_run_ = false;
}

void Shapes::set_elements(const Port& input, const ingot::Tensor& elements) {
  elements_[input.index] = elements;
  has_run_ = false;
}

bool Shapes::has_all_shapes() const { return std::ranges::count(shapes_, std::optional<Shape>()) == 0; }

Shape Shapes::shape_of(const Port& port) const {
  if (port.is_input) return shapes_[port.index].value_or(port.shape);
  if (is_static(port.shape) || !has_all_shapes()) return port.shape;
  if (!port.is_sized_late) return without_batch(context_.output_shape(port.index));
  const Shape inferred = infer(port).shape;
  // Release 8 gives the latest run's sizes, and later ones only tell an allocator.
  const bool is_from_run = !is_static(inferred) && program_.release < 10 && has_run_;
  return without_batch(is_from_run ? context_.output_shape(port.index) : inferred);
}

Shape Shapes::whole_shape(const Port& input) const {
  Shape whole = shape_of(input);
  if (program_.note.max_batch > 0) whole.insert(whole.begin(), input.is_batched ? batch_ : 1);
  return whole;
}

int64_t Shapes::most_bytes(const Port& output) const {
  require(!output.is_input, quote(output.name), " is an input");
  if (!has_all_shapes()) return -1;
  const int64_t count = output.is_sized_late ? most_elements(output) : count_of(shape_of(output));
  require(count >= 0, "nothing bounds the size of output ", quote(output.name), ": call setOutputAllocator");
  return (output.is_batched ? program_.note.max_batch : 1) * bytes_of(output.type, {count});
}

int64_t Shapes::most_elements(const Port& output, const std::vector<Shape>& values) const {
  std::vector<ingot::Tensor> elements(values.size());
  for (const Port& input : program_.inputs()) {
    if (values[input.index].empty()) continue;
    elements[input.index] = ingot::Tensor::of(input.shape, values[input.index]).convert(ingot_type(input.type));
  }
  try {
    const Shape largest = without_batch(infer(output, elements).largest);
    return is_static(largest) ? count_of(largest) : -1;
  } catch (const ingot::Error&) {
    return -1;
  }
}

/// Sizes rise or fall with each element of a shape tensor, so the search moves each in turn to its better bound.
int64_t Shapes::most_elements(const Port& output) const {
  std::vector<Shape> values(program_.input_count);
  int64_t most = most_elements(output, values);
  if (most >= 0) return most;
  auto shape_tensors = program_.inputs() | std::views::filter(&Port::holds_sizes);
  const auto consider = [&](const std::vector<Shape>& tried) {
    const int64_t count = most_elements(output, tried);
    if (count >= most) std::tie(most, values) = std::pair(count, tried);
  };
  using enum OptProfileSelector;
  for (const OptProfileSelector which : {kMIN, kOPT, kMAX}) {
    std::vector<Shape> tried = values;
    for (const Port& input : shape_tensors) tried[input.index] = bound(*program_.values(input, profile_), which);
    consider(tried);
  }
  for (const Port& input : shape_tensors) {
    for (size_t place = 0; place < values[input.index].size(); ++place) {
      for (const OptProfileSelector which : {kMIN, kMAX}) {
        std::vector<Shape> tried = values;
        tried[input.index][place] = bound(*program_.values(input, profile_), which)[place];
        consider(tried);
      }
    }
  }
  // The present elements count too, for a size that does not keep to that rule.
  const Shape present = without_batch(infer(output).largest);
  return is_static(present) ? std::max(most, count_of(present)) : most;
}

ingot::Tensor Shapes::elements_of(const Port& port) const {
  require(port.holds_sizes, quote(port.name), " is not a shape tensor");
  if (!port.is_input) {
    ingot::Tensor elements = has_all_shapes() ? infer(port).elements : ingot::Tensor();
    require(static_cast<bool>(elements), "the shape tensor ", quote(port.name),
            " does not follow from the shapes and shape tensors that have been set");
    return elements;
  }
  require(!lacks_elements(port), "the shape tensor ", quote(port.name),
          " has no values: give it an address on the host, or call setInputShapeBinding");
  ingot::Tensor elements = has_given_elements(port)
                               ? elements_[port.index]
                               : ingot::Tensor(ingot_type(port.type), port.shape, addresses_[port.index]);
  require_within(elements.convert(INGOT_INT64).values<int64_t>(), program_.values(port, profile_), profile_, port);
  return elements;
}

void Shapes::check() const {
  context_.arena_bytes();
  if (std::ranges::any_of(program_.inputs(), &Port::holds_sizes)) infer(program_.outputs().front());
}

ingot::InferredOutput Shapes::infer(const Port& output) const {
  std::vector<ingot::Tensor> elements;
  for (const Port& input : program_.inputs()) {
    elements.push_back(input.holds_sizes && !lacks_elements(input) ? elements_of(input) : ingot::Tensor());
  }
  return infer(output, elements);
}

ingot::InferredOutput Shapes::infer(const Port& output, const std::vector<ingot::Tensor>& elements) const {
  std::vector<Shape> shapes;
  for (const Port& input : program_.inputs()) shapes.push_back(whole_shape(input));
  return program_.engine.infer_output(output.index, shapes, elements);
}

}  // namespace nvinfer1::library
