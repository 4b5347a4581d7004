#pragma once

#include <cstdint>
#include <limits>
#include <span>

// The inner loops. They know nothing of graphs, threads or caches, and are all that is compiled once for each
// instruction set: see simd/table.hpp. Offsets, pitches and steps count elements.
namespace ingot::cpu {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
/// The floats in the widest vector.
inline constexpr int64_t most_lanes = 16;

/// An elementwise function's operands and result, as blocks of rows. The result may be one of the operands.
struct Map {
  struct Operand {
    const void* data = nullptr;
    int64_t pitch = 0;
    /// Applied to the column. It is zero where a row repeats one element, which is then stored `most_lanes` times.
    int64_t mask = -1;

    template <typename T>
    const T* row(int64_t index) const {
      return static_cast<const T*>(data) + index * pitch;
    }
  };

  Operand in[3];
  void* out = nullptr;
  int64_t out_pitch = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

using MapFunction = void (*)(const Map&);

/// What a kernel does to a sum while it is still in a register: clamp(sum + bias + addend, low, high).
struct Finish {
  /// By column.
  const float* bias = nullptr;
  /// Laid out as the result is.
  const float* addend = nullptr;
  float low = -infinity;
  float high = infinity;

  /// For the part of the result that starts at `offset`, which is in `column`.
  Finish from(int64_t offset, int64_t column) const {
    return {bias ? bias + column : nullptr, addend ? addend + offset : nullptr, low, high};
  }
};

/// How a quantised GEMM ends in bytes, without its floats reaching memory: the result is the rounding of x plus the
/// widened addend, where x is the sum, or what is left of it after a byte.
struct Requantize {
  /// round(clamp(x, low, high)) + zero
  struct Rounding {
    float low = 0;
    float high = 0;
    int32_t zero = 0;
  };
  /// (x - zero) * factor
  struct Widening {
    float zero = 0;
    float factor = 1;
  };
  enum class Addend : uint8_t { none, u8, i8, f32 };

  bool passes_through_byte = false;
  Rounding into_byte;
  Widening out_of_byte;
  /// Laid out as the result is.
  const void* addend = nullptr;
  Addend addend_type = Addend::none;
  Widening of_addend;
  Rounding of_result;
  uint8_t* result = nullptr;
};

/// c = a b. A row of `a` is made of `segments` runs of `depth` elements, which is how a convolution reads its window in
/// place. `b` is made of panels that are `Simd::panel` columns wide, and the last is read in full.
struct Multiply {
  static constexpr int64_t no_offset = 0;

  const float* a = nullptr;
  const int64_t* a_rows = nullptr;
  const int64_t* segment_offsets = &no_offset;
  int64_t segments = 1;
  int64_t depth = 0;

  const float* b = nullptr;
  int64_t b_pitch = 0;
  int64_t panel_pitch = 0;
  /// The panel that the next call starts with. It is fetched into the cache meanwhile.
  const float* next_b = nullptr;

  float* c = nullptr;
  const int64_t* c_rows = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool accumulate = false;
  /// For bytes, where an element of `a` or `b` is four of them and `c` holds i32 sums. With a scale, by column, these
  /// are the last: they gain the row of `b` at `corrections`, become floats, and are scaled and finished.
  const float* scale = nullptr;
  const float* corrections = nullptr;
  Finish finish;
  /// If set, it takes the scaled sums and their bias, in place of `c` and the rest of `finish`.
  const Requantize* requantize = nullptr;
};

/// The packed weights of `Simd::panel` columns. Each row of `codes` has one word of four bytes for each column, and
/// each row of `scales` and `zeros` serves `block` weights, which are whole words.
struct PackedPanel {
  const float* codes = nullptr;
  const float* scales = nullptr;
  const float* zeros = nullptr;
  int64_t zeros_pitch = 0;
  int64_t block = 0;
};

/// A run of an input's elements, rounded to bytes.
struct InputGroup {
  static constexpr int size = 32;

  int8_t codes[size];
  float scale;
  /// Of the codes.
  float sum;
};

/// c = a b, for one panel of integer codes. A row of `a` has `groups` groups for each of its digits: the first is the
/// rounded input, and each further one is the rounding of what those before it leave.
struct MultiplyPacked {
  /// These hold as much of a group's largest element as a float does.
  static constexpr int exact_digits = 3;

  const InputGroup* a = nullptr;
  const int64_t* a_rows = nullptr;
  int64_t groups = 0;
  /// 1 or `exact_digits`.
  int64_t digits = 1;
  PackedPanel b;
  /// What the next panel will be made from. It is fetched into the cache meanwhile.
  const float* next_codes = nullptr;
  const float* next_scales = nullptr;
  float* c = nullptr;
  const int64_t* c_rows = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// y = b x, where each row of `b` is `depth` packed weights, as the op has them.
struct Gemv {
  /// Floats, or for 4-bit codes what `spread_input` has made.
  const float* x = nullptr;
  int64_t depth = 0;
  int64_t digits = 1;
  const uint8_t* codes = nullptr;
  const float* scales = nullptr;
  /// May be null, and is for FP8.
  const float* zeros = nullptr;
  float default_zero = 0;
  /// Whole groups. For 4-bit codes it is a power of two, or the depth.
  int64_t block = 0;
  float* y = nullptr;
  int64_t columns = 0;
};

struct GemvFunctions {
  /// By Encoding. There is none for FP4.
  void (*multiply[4])(const Gemv&);
  /// `to` has room for `1 + 5 * digits` floats for each 16 elements, which are first rounded up to whole vectors.
  void (*spread_input)(const InputGroup* groups, int64_t count, int64_t digits, float* to);
};

struct PackedFunctions {
  /// By Encoding. Each stores `depth` rows of a panel of floats, from the weight `first` on. Both are whole words.
  void (*unpack[4])(const PackedPanel& b, int64_t first, int64_t depth, float* to);
  void (*round_input)(const float* x, int64_t groups, int64_t digits, bool for_four_bits, InputGroup* to);
  void (*multiply_int4)(const MultiplyPacked&);
  /// Null where pairs of products are summed in 16 bits.
  void (*multiply_int8)(const MultiplyPacked&) = nullptr;
};

/// A run of output pixels that each combine the same taps, channel by channel.
struct Slide {
  /// For the last two, an element is four bytes and there is nothing to finish.
  enum class Kind : uint8_t { weighted_sum, sum, max, max_of_u8, max_of_i8 };
  struct Tap {
    int64_t input = 0;
    int64_t weight = 0;
  };

  Kind kind = Kind::weighted_sum;
  const float* x = nullptr;
  int64_t x_step = 0;
  const float* weights = nullptr;
  const Tap* taps = nullptr;
  int64_t tap_count = 0;
  float* y = nullptr;
  int64_t y_step = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  Finish finish;
};

/// A square of pixels in a channels-last image, and its Winograd transform. Only the rows and columns in [begin, end)
/// are inside the image.
struct Patch {
  int64_t offset = 0;
  int64_t row_pitch = 0;
  int64_t pixel_pitch = 0;
  int64_t row_begin = 0;
  int64_t row_end = 0;
  int64_t column_begin = 0;
  int64_t column_end = 0;
  int64_t channels = 0;
  /// The transform's points are this far apart, with room for whole vectors.
  int64_t point_pitch = 0;
};

struct WinogradTransforms {
  /// Returns false if a pixel is NaN, infinite or huge, and so would spoil outputs whose windows do not hold it.
  bool (*input)(const Patch& patch, const float* image, float* points);
  void (*output)(const Patch& patch, const float* points, float* image, const Finish& finish);
};

/// One time step of one sequence. The gates are `units` apart in both inputs.
struct CellStep {
  const float* from_input = nullptr;
  const float* from_state = nullptr;
  float* h = nullptr;
  float* c = nullptr;
  int64_t units = 0;
};

/// What an online softmax knows of the scores so far.
struct OnlineSoftmax {
  float largest = -infinity;
  /// Of the weights, where the largest score weighs 1.
  float total = 0;
};

/// The functions with vector code. A boolean is the float 0 or 1.
struct VectorFunctions {
  MapFunction neg, abs, sign, floor, ceil, round, sqrt, exp, expm1, log, log1p, erf, tanh, sigmoid, gelu, gelu_tanh;
  MapFunction sin, cos, is_nan, is_zero;
  MapFunction add, sub, mul, div, min, max, equal, unequal, less, less_equal, select;
  /// Null where the instruction set has no conversion that keeps infinities and rounds to even.
  MapFunction from_half, to_half;
  MapFunction from_u8, from_i8;
  /// These round, and saturate.
  MapFunction to_u8, to_i8;
  /// floor(round(x / scale) + zero) as a u8, and a * b + c.
  MapFunction quantize_to_u8, mul_add;
  /// Of four bytes at a time.
  MapFunction flip_signs;
};

using RowFold = float (*)(const float* x, int64_t count);

struct Simd {
  const char* name;
  /// The columns and the rows that `multiply` keeps in registers.
  int64_t panel;
  int64_t tile_rows;

  void (*multiply)(const Multiply&);
  /// u8 by i8.
  void (*multiply_quantized)(const Multiply&);
  /// If so, that is right only where two neighbouring weights add up to at most 128 in magnitude.
  bool sums_pairs_in_16_bits;
  /// For any other weights there: i16 by i16.
  void (*multiply_widened)(const Multiply&);
  PackedFunctions packed;
  GemvFunctions gemv;
  /// These two are for a few rows, with one segment and nothing to finish. They fetch as much as b from `next_b`.
  /// For the first, b has a row for each column of c. For the second, b is dense rows of whole panels.
  void (*dot_rows)(const Multiply&);
  void (*mix_rows)(const Multiply&);
  void (*slide)(const Slide&);
  /// For squares of 2 and of 4 output pixels a side.
  WinogradTransforms winograd2, winograd4;

  VectorFunctions functions;
  /// to[r][c] = from[c][r], for any elements of four bytes.
  void (*transpose)(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t rows, int64_t columns);

  RowFold sum, product, min, max;
  /// Returns the largest x. `y` may be `x` unless `log` is set.
  float (*softmax)(const float* x, float* y, int64_t count, bool log);
  /// Turns scale * x + mask into weights, in place, and returns the factor by which the earlier weights shrink. The
  /// mask may be null.
  float (*online_softmax)(float* x, float scale, const float* mask, int64_t count, OnlineSoftmax& state);
  void (*normalize)(const float* x, float* y, int64_t count, float epsilon, bool centered);

  void (*plain_cell)(const CellStep&);
  void (*gru_cell)(const CellStep&);
  void (*lstm_cell)(const CellStep&);
};

/// Those that this machine can run, best first.
std::span<const Simd* const> instruction_sets();

}  // namespace ingot::cpu
