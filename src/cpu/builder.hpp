#pragma once

#include <map>

#include "cpu/functions.hpp"
#include "cpu/loop.hpp"

namespace ingot::cpu {

/// A tensor that may not have been computed yet.
struct Lazy {
  TermPtr term;
  /// Its type in the graph. The term holds either that or its carrier.
  DType dtype = DType::f32;
  Ints shape;

  /// The elements of an array, which may hold the carrier of `dtype`.
  static Lazy of(const Array& array, DType dtype);
  static Lazy of(const Array& array) { return of(array, array.dtype); }

  int64_t rank() const { return std::ssize(shape); }
  int64_t count() const { return product(shape); }
  Lazy reshaped(Ints new_shape) const { return {term, dtype, std::move(new_shape)}; }
};

/// The injective ops, on lazy tensors. Functions grow a term and views change an array's strides, so neither costs a
/// pass. One is added to the program only when elements are needed in memory, as they are for a view of a function's
/// result.
class Builder {
 public:
  /// With `checks_overflow`, the program throws OverflowError on rounding a number that is too large for f16.
  explicit Builder(Program& program, bool checks_overflow = false)
      : program_(program), checks_overflow_(checks_overflow) {}

  Program& program() const { return program_; }

  Lazy constant(const Tensor& tensor);
  Lazy scalar(DType dtype, double value);
  /// The operands broadcast to `shape`.
  Lazy apply(Function function, const std::vector<Lazy>& operands, const Ints& shape);
  /// A 16-bit float stays in its carrier, unrounded, until it is stored or given to `rounded`.
  Lazy cast(const Lazy& x, DType dtype);
  Lazy rounded(const Lazy& x) const { return {held_as(x.term, x.dtype), x.dtype, x.shape}; }

  Lazy transpose(const Lazy& x, const Ints& order);
  Lazy slice(const Lazy& x, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
  Lazy broadcast(const Lazy& x, const Ints& shape);

  /// With any strides, and held as either its type or its carrier.
  Array in_memory(const Lazy& x);
  /// Carried, and with stride 1 along the last axis.
  Array rows(const Lazy& x);
  /// Carried, and dense.
  Array dense(const Lazy& x);

  /// `to` has as many elements, of x's type or its carrier.
  void store(const Lazy& x, const Array& to);
  /// A loop that stores x a region at a time, seeing it as rows of `width`.
  Loop loop(const Lazy& x, const Array& to, int64_t width);

 private:
  TermPtr held_as(const TermPtr& term, DType dtype) const;
  TermPtr carried(const Lazy& x) const { return held_as(x.term, carrier_of(x.dtype)); }
  /// Makes a carried integer wrap round as `dtype` does.
  TermPtr wrapped(const TermPtr& term, DType dtype) const;
  /// A dense copy, made once.
  Array stored(const TermPtr& term, const Ints& shape);

  Program& program_;
  bool checks_overflow_;
  std::map<TermPtr, Array> stored_;
};

}  // namespace ingot::cpu
