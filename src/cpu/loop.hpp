#pragma once

#include <memory>

#include "cpu/copy.hpp"
#include "cpu/program.hpp"

namespace ingot::cpu {

struct Term;
using TermPtr = std::shared_ptr<const Term>;

/// A formula for the elements of a tensor, in row-major order. It has no shape, so a reshape leaves it alone.
struct Term {
  /// How its elements are held.
  DType dtype = DType::f32;
  /// It is either this array,
  Array array;
  /// or this function of other terms.
  MapFunction function = nullptr;
  std::vector<TermPtr> operands;

  bool is_array() const { return function == nullptr; }
};

TermPtr term_of(const Array& array);
TermPtr term_of(MapFunction function, DType dtype, std::vector<TermPtr> operands);

/// Nothing unless the term, of f32, is one constant.
std::optional<float> number_in(const Term& term);
/// If `term` is `function` of an f32 number and something else, takes the number and returns the something.
const Term* take_number(const Term* term, MapFunction function, float& taken);

/// The terms that `root` needs, each once and after its operands.
std::vector<const Term*> terms_of(const Term& root);

/// Part of a tensor that is seen as a matrix.
struct Region {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

/// Stores a term in an array. It interprets the term on one block at a time: large enough to hide the interpreting,
/// and small enough that what lies between two functions stays in the first-level cache.
class Loop {
 public:
  /// Each array is seen as a matrix with rows of `width`, which must divide the size of its last collapsed axis.
  Loop(Program& program, const Term& root, const Array& to, int64_t width);

  /// Adds a pass that stores all of it.
  static void add_to(Program& program, const Term& root, const Array& to);

  void run(const Frame& frame, const Region& region) const;

 private:
  struct Matrix {
    /// Where each row starts.
    Array rows;
    int64_t column_stride = 0;
    int64_t element_bytes = 0;

    Matrix() = default;
    Matrix(const Array& array, int64_t width);

    /// The block from `row` on, as far as its rows are evenly spaced.
    std::pair<Grid, int64_t> run_at(const Frame& frame, const Region& block, int64_t row) const;
    /// The block, if functions can use it where it lies.
    std::optional<Grid> in_place(const Frame& frame, const Region& block) const;
  };

  struct Instruction {
    int result = 0;
    MapFunction function = nullptr;
    std::vector<int> operands;
    Matrix source;
    /// If the source is one constant: that, `most_lanes` times.
    std::vector<std::byte> scalar;
    /// Whether the source is one element, which is known only while running.
    bool is_uniform = false;
    /// Whether the source has one element for each row, as a mask or a scale for each token has.
    bool repeats_along_rows = false;
  };

  void run_block(const Frame& frame, const Region& block) const;
  Map::Operand load(const Instruction& instruction, const Frame& frame, const Region& block, Grid room) const;
  void store(const Map::Operand& value, const Frame& frame, const Region& block) const;

  const Simd* simd_;
  std::vector<Instruction> instructions_;
  Matrix to_;
  int64_t block_columns_ = 0;
  /// By register: where its value is, and room for one that is nowhere else.
  Local<Map::Operand> values_;
  Local<std::byte> registers_;
};

}  // namespace ingot::cpu
