#pragma once

#include "runtime/program.hpp"

namespace nvinfer1::library {

/// What a context has been told of its inputs' shapes and of the elements of its shape tensors, and what follows.
class Shapes {
 public:
  Shapes(const Program& program, ingot::Context& context, const std::vector<void*>& addresses);

  int32_t profile() const { return profile_; }
  void set_profile(int32_t profile);
  void set_batch(int32_t batch);
  void set_shape(const Port& input, const Shape& shape);
  /// With no tensor, they are read from the input's address whenever they are needed.
  void set_elements(const Port& input, const ingot::Tensor& elements);
  /// The sizes that the run finds hold until the program says anything new of an input.
  void note_run() { has_run_ = true; }

  bool has_shape(const Port& input) const { return shapes_[input.index].has_value(); }
  bool has_given_elements(const Port& input) const { return static_cast<bool>(elements_[input.index]); }
  bool lacks_elements(const Port& input) const {
    return input.holds_sizes && !has_given_elements(input) && !addresses_[input.index];
  }
  bool has_all_shapes() const;

  /// As the program sees it.
  Shape shape_of(const Port& port) const;
  /// With an implicit batch in front.
  Shape whole_shape(const Port& input) const;
  /// An upper bound, for the largest implicit batch and whatever the profile lets the shape tensors hold.
  int64_t most_bytes(const Port& output) const;
  /// Of a shape tensor. Throws unless they are known, and within the profile.
  ingot::Tensor elements_of(const Port& port) const;
  /// Throws if what it has been told does not fit the network.
  void check() const;

 private:
  void give_shape(const Port& input, const Shape& shape);
  ingot::InferredOutput infer(const Port& output) const;
  /// `elements` are by input, and may be empty.
  ingot::InferredOutput infer(const Port& output, const std::vector<ingot::Tensor>& elements) const;
  /// For these elements of the shape tensors, by input. It is -1 if they do not fit the network, or give no bound.
  int64_t most_elements(const Port& output, const std::vector<Shape>& values) const;
  int64_t most_elements(const Port& output) const;
  Shape without_batch(const Shape& whole) const { return {whole.begin() + (program_.note.max_batch > 0), whole.end()}; }

  const Program& program_;
  ingot::Context& context_;
  /// By port.
  const std::vector<void*>& addresses_;
  int32_t profile_ = 0;
  int32_t batch_ = 1;
  bool has_run_ = false;
  /// By input.
  std::vector<std::optional<Shape>> shapes_;
  std::vector<ingot::Tensor> elements_;
};

}  // namespace nvinfer1::library
