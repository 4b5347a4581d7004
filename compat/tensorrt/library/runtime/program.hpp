#pragma once

#include <atomic>
#include <span>

#include "descriptions.hpp"
#include "gpu.hpp"

namespace nvinfer1::library {

/// An input or an output.
struct Port {
  std::string name;
  bool is_input = false;
  /// Among the inputs or among the outputs.
  size_t index = 0;
  DataType type = DataType::kFLOAT;
  /// As the program sees it: without an implicit batch, and with the sizes that the profiles hold to one value.
  Shape shape;
  /// Whether it has an implicit batch that may be more than 1.
  bool is_batched = false;
  bool is_on_host = false;
  /// Whether it is a shape tensor, which is always on the host.
  bool holds_sizes = false;
  /// Whether it is an output whose sizes follow from some input's elements.
  bool is_sized_late = false;
};

/// One of Ingot's engines as TensorRT would show it.
struct Program {
  Program(const ingot::Engine& engine, std::optional<Gpu> gpu, int release);
  Program(Program&&) = default;

  std::span<const Port> inputs() const { return std::span(ports).first(input_count); }
  std::span<const Port> outputs() const { return std::span(ports).subspan(input_count); }
  size_t profile_count() const { return std::max<size_t>(note.profiles.size(), 1); }
  /// Null if there is none. It may be a binding's name.
  const Port* find(const char* name) const;
  const Port& port(const char* name) const;
  /// Null if the input is not bounded.
  const Bounds* bounds(const Port& input, int32_t profile) const;
  /// The same for its elements.
  const Bounds* values(const Port& input, int32_t profile) const;
  /// The working memory for the usual and the largest shapes. Programs allocate by it, so it stays as it first was,
  /// even if an overflow makes the engine need more.
  size_t arena_bytes() const;
  std::string serialize(bool strips_weights) const {
    return (strips_weights && !engine.weights().empty() ? engine.without_weights() : engine).serialize();
  }

  ingot::Engine engine;
  std::optional<Gpu> gpu;
  /// That of the program that is using it.
  int release;
  Note note;
  /// Inputs, and then outputs.
  std::vector<Port> ports;
  size_t input_count = 0;
  /// The ports once for each profile.
  std::vector<std::string> binding_names;
  /// The bounds in the note on the elements of shape tensors, 32 bits wide.
  std::map<const Shape*, std::vector<int32_t>> narrow_values;

 private:
  /// Negative until it is asked for.
  std::unique_ptr<std::atomic<int64_t>> arena_bytes_ = std::make_unique<std::atomic<int64_t>>(-1);
};

/// An input's shape, with the dynamic sizes that every profile holds to one value filled in.
Shape narrowed(const std::string& input, Shape shape, const std::vector<ProfileShapes>& profiles);

}  // namespace nvinfer1::library
