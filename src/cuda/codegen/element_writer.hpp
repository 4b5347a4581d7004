#pragma once

#include <functional>
#include <string>

#include "cuda/codegen/function_writer.hpp"

namespace ingot::cuda {

/// Writes a function that computes elements of a body's values, on demand and from the inputs up. An element is named
/// by its place in the dense tensor, so a Reshape is nothing and every other movement is arithmetic on places.
class ElementWriter : public FunctionWriter {
 public:
  using FunctionWriter::FunctionWriter;

  /// Adds a parameter that holds the elements of `value` at `place`: an anchor's results, for its epilogue.
  void provide(std::string_view name, Value value, const Affine& place);

  /// Takes the elements of `value` at `place` as zero, where only the other operands matter.
  void ignore(Value value, const Affine& place);

  /// Ends the function, which returns a pack of the elements of `value` at `place`.
  void finish_with(std::string_view name, Value value, const Affine& place);

  /// Ends a function that only brings to the cache what computing those elements would load from memory: from the
  /// fixed inputs alone if `only_fixed`.
  void finish_prefetching(std::string_view name, Value value, const Affine& place, bool only_fixed);

 private:
  /// Each returns the name of a Pack that has one element if all lanes share it. The ones that may return nothing do so
  /// when the lanes do not move together.
  std::string compute(Value value, const Affine& place);
  std::optional<std::string> try_compute(Value value, const Affine& place);
  std::optional<std::string> try_restrided(Value value, const View& view, const Affine& place);
  std::optional<std::string> try_concat(Value value, int64_t axis, const Affine& place);
  std::optional<std::string> try_pad(Value value, const Affine& place);
  std::optional<std::string> try_gather(Value value, int64_t axis, const Affine& place);
  std::string compute_elementwise(Value value, const Affine& place);
  std::string compute_sizes(Value value, const Affine& place);
  std::string load(Value input, const Affine& place);
  /// `pack` holds numbers that are about to be rounded to `value`'s type.
  void check_overflow(Value value, const std::string& pack);

  std::string lane_by_lane(DType dtype, const Affine& place,
                           const std::function<std::string(const Affine&)>& compute_lane);
  std::string declare(DType dtype, bool has_lanes);
  /// `element` may use the variable `lane`.
  void assign(const std::string& pack, const std::string& element);
  std::string make(DType dtype, bool has_lanes, const std::string& element);
  std::string lane_place(const Affine& place);
  std::string key_of(Value value, const Affine& place);
  /// Whether `coordinate` is on one side of `boundary` on all its lanes.
  bool stays_together(const Affine& coordinate, const Dim& boundary) const;

  std::map<std::string, int> widths_;
  /// While set, it says which inputs to prefetch, and nothing is loaded.
  std::function<bool(Value input)> prefetches_;
};

}  // namespace ingot::cuda
