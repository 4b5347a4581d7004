#pragma once

#include <functional>
#include <string>

#include "cuda/codegen/function_writer.hpp"

namespace ingot::cuda {

/// Writes a function that computes elements of a body's values, on demand and from the inputs up. An element is named
/// by its linear index in the dense tensor, so a Reshape is nothing and every other movement is arithmetic on indices.
class ElementWriter : public FunctionWriter {
 public:
  using FunctionWriter::FunctionWriter;

  /// Adds a parameter that holds the elements of `value` at `index`: an anchor's results, for its epilogue.
  void provide(std::string_view name, Value value, const Affine& index);

  /// Adds a parameter that turns an element of a norm's input into its result, for the other places of the same row.
  void provide_row(std::string_view name, Value norm);

  /// Takes the elements of `value` at `index` as zero, where only the other operands matter.
  void ignore(Value value, const Affine& index);

  /// Ends the function, which returns a pack of the elements of a value at `index`. For several values it returns a
  /// struct with the packs `output0`, `output1` and so on.
  void finish_with(std::string_view name, const Values& values, const Affine& index);

  /// Ends a function that only brings to the cache what computing those elements would load from memory: from the
  /// fixed inputs alone if `only_fixed`.
  void finish_prefetching(std::string_view name, Value value, const Affine& index, bool only_fixed);

 private:
  /// Each returns the name of a Pack that has one element if the whole vector shares it. The ones that may return
  /// nothing do so when the elements do not move together.
  std::string compute(Value value, const Affine& index);
  std::optional<std::string> try_compute(Value value, const Affine& index);
  std::optional<std::string> try_restrided(Value value, const View& view, const Affine& index);
  std::optional<std::string> try_concat(Value value, int64_t axis, const Affine& index);
  std::string select_part(Value value, int64_t axis, const std::vector<Affine>& coordinates, bool is_vector);
  std::optional<std::string> try_interleaving(Value value, int64_t axis, const Affine& index);
  std::optional<std::string> try_lane(Value value, const Affine& index);
  std::optional<std::string> try_pad(Value value, const Affine& index);
  std::optional<std::string> try_gather(Value value, int64_t axis, const Affine& index);
  std::optional<Affine> try_even_indices(Value indices, const Dim& size, const Affine& index);
  std::string compute_elementwise(Value value, const Affine& index);
  std::string compute_in_row(Value norm, const Affine& index);
  std::string compute_sizes(Value value, const Affine& index);
  std::string load(Value input, const Affine& index);
  /// Checks the numbers that are about to be rounded to `value`'s type.
  void check_overflow(Value value, const Affine& index);

  std::string element_by_element(DType dtype, const Affine& index,
                                 const std::function<std::string(const Affine&)>& compute_element);
  std::string declare(DType dtype, bool is_vector);
  /// `element` may use the variable `e`.
  void assign(const std::string& pack, const std::string& element);
  std::string make(DType dtype, bool is_vector, const std::string& element);
  std::string element_index(const Affine& index);
  std::string key_of(Value value, const Affine& index);
  /// Whether `coordinate` is on one side of `boundary` for all its elements.
  bool stays_together(const Affine& coordinate, const Dim& boundary) const;

  /// A vector of a tensor of `count` elements, and the index of its first element as a multiple of the width.
  struct Vector {
    Dim count;
    Affine index;
    Affine first;
  };

  std::map<std::string, int> widths_;
  Value row_result_;
  std::string row_function_;
  /// This is set while the elements of that vector are computed one by one.
  std::optional<Vector> interleaved_;
  /// While set, it says which inputs to prefetch, and nothing is loaded.
  std::function<bool(Value input)> prefetches_;
};

}  // namespace ingot::cuda
