// Products with packed weights, which stay where the engine has them. A few rows read them directly. For more,
// each thread transposes one panel of codes at a time into its own memory. Integer codes then meet inputs that are
// rounded to bytes, and others are unpacked to floats.
#include "graph/ops/packed.hpp"

#include <algorithm>
#include <bit>

#include "cpu/kernels/quantized.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_rows_at_once = 256;
constexpr int64_t unpacked_depth = 128;
constexpr int64_t most_panels_of_item = 8;
/// For more rows, unpacking the weights costs less than a product for each digit.
constexpr int64_t most_rows_in_digits = 6;
/// For more rows, transposing the weights costs less than decoding them for each.
constexpr int64_t most_gemv_rows = 2;

/// An item is a few panels of one expert's weights, with some of the rows. A plain product has one expert.
class PackedProduct {
 public:
  explicit PackedProduct(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        format_(*weight_format_of(anchor.node.op)),
        x_(anchor.builder.dense(anchor.inputs[0])),
        depth_(x_.sizes.back()),
        blocks_(depth_ / format_.block),
        words_(depth_ * format_.bits() / 32),
        columns_(anchor.results[0].sizes.back()),
        rows_(anchor.results[0].count() / columns_),
        rows_of_input_(rows_ / (x_.count() / depth_)),
        default_zeros_(simd_->panel, static_cast<float>(format_.default_zero())) {
    auto weights = std::span(anchor.inputs).subspan(1);
    if (anchor.node.op.as<ops::GroupedMatMul>()) {
      chosen_ = anchor.builder.dense(weights[0]);
      weights = weights.subspan(1);
      experts_ = weights[0].shape[0];
    }
    codes_ = dense_bytes(anchor.builder, weights[0]);
    scales_ = anchor.builder.dense(weights[1]);
    if (weights.size() > 2) zeros_ = anchor.builder.dense(weights[2]);
    sink_ = chosen_ ? Sink{anchor.results[0], columns_} : anchor.sink(columns_);
    choose_arithmetic(anchor.program());
    share_out(anchor.program());
  }

  int64_t count() const { return experts_ * row_blocks_ * column_blocks_; }
  int64_t cost() const { return panels_of_item_ * simd_->panel * depth_ * (4 + rows_of_block_) / 32; }

  void operator()(const Frame& frame, int64_t item) const {
    const int64_t expert = item / column_blocks_ / row_blocks_;
    const int64_t first_row = item / column_blocks_ % row_blocks_ * rows_of_block_;
    const int64_t first = item % column_blocks_ * panels_of_item_ * simd_->panel;
    const int64_t end = std::min(columns_, first + panels_of_item_ * simd_->panel);
    const int64_t rows = list_rows(frame, expert, first_row);
    if (rows == 0) return;
    if (gemv_ != nullptr) {
      multiply_each_row(frame, expert, first, end, rows);
    } else {
      for (int64_t column = first; column < end; column += simd_->panel) multiply_panel(frame, expert, column, rows);
    }
    sink_.complete(frame, first_row * columns_ + first, rows, end - first);
  }

 private:
  void choose_arithmetic(Program& program) {
    const PackedFunctions& functions = simd_->packed;
    const bool suits = format_.is_integer() && format_.block % InputGroup::size == 0 &&
                       (format_.may_round_input || rows_ <= most_rows_in_digits * experts_);
    multiply_bytes_ = !suits ? nullptr : format_.bits() == 4 ? functions.multiply_int4 : functions.multiply_int8;
    if (suits_gemv()) gemv_ = simd_->gemv.multiply[static_cast<size_t>(format_.encoding)];
    if (gemv_ != nullptr && format_.bits() == 8) multiply_bytes_ = nullptr;
    if (multiply_bytes_ == nullptr) {
      row_pitch_ = depth_;
      unpacked_ = program.local<float>(unpacked_depth * simd_->panel);
      return;
    }
    digits_ = format_.may_round_input ? 1 : MultiplyPacked::exact_digits;
    const int64_t groups = depth_ / InputGroup::size;
    const int64_t rows = x_.count() / depth_;
    row_pitch_ = digits_ * groups;
    rounded_ = program.scratch(DType::u8, {rows, row_pitch_, sizeof(InputGroup)});
    program.add_pass(
        rows, 2 * depth_,
        [=, x = x_, to = rounded_, digits = digits_, bits = format_.bits()](const Frame& frame, int64_t row) {
          functions.round_input(frame.first(x) + row * groups * InputGroup::size, groups, digits, bits == 4,
                                frame.base<InputGroup>(to) + row * digits * groups);
        });
    if (gemv_ != nullptr) spread_input(program, rows, groups);
  }

  bool suits_gemv() const {
    if (rows_ > most_gemv_rows * experts_ || format_.block % InputGroup::size != 0) return false;
    if (!format_.is_integer()) return !zeros_;
    // A row's result should not depend on how many others there are, as it would if only many were rounded.
    if (format_.bits() == 8) return multiply_bytes_ == nullptr || !format_.may_round_input;
    return multiply_bytes_ != nullptr && (blocks_ == 1 || std::has_single_bit<uint64_t>(format_.block));
  }

  void spread_input(Program& program, int64_t rows, int64_t groups) {
    row_pitch_ = divide_up(words_, 2 * most_lanes) * most_lanes * (1 + 5 * digits_);
    const Array spread = program.scratch(DType::f32, {rows, row_pitch_});
    program.add_pass(rows, row_pitch_,
                     [=, from = rounded_, digits = digits_, simd = simd_](const Frame& frame, int64_t row) {
                       simd->gemv.spread_input(frame.base<InputGroup>(from) + row * digits * groups, groups, digits,
                                               frame.first(spread) + row * spread.strides[0]);
                     });
    x_ = spread;
  }

  void share_out(Program& program) {
    // The rows that choose an expert are few, and are known only while running.
    row_blocks_ = chosen_ ? 1 : divide_up(rows_, most_rows_at_once);
    rows_of_block_ = divide_up(rows_, row_blocks_);
    const int64_t panels = divide_up(columns_, simd_->panel);
    panels_of_item_ = std::clamp<int64_t>(panels * row_blocks_ / (4 * program.threads()), 1, most_panels_of_item);
    column_blocks_ = divide_up(panels, panels_of_item_);
    offsets_ = program.local<int64_t>(2 * rows_of_block_);
    panel_ = program.local<float>((words_ + 2 * blocks_) * simd_->panel);
  }

  /// Notes where the item's rows start, in the input and in the result, and returns how many there are.
  int64_t list_rows(const Frame& frame, int64_t expert, int64_t first) const {
    int64_t* offsets = offsets_.in(frame);
    int64_t count = 0;
    for (int64_t row = first; row < std::min(rows_, first + rows_of_block_); ++row) {
      if (chosen_ && frame.first<int64_t>(*chosen_)[row] != expert) continue;
      offsets[count] = row / rows_of_input_ * row_pitch_;
      offsets[rows_of_block_ + count++] = row * columns_;
    }
    return count;
  }

  void multiply_each_row(const Frame& frame, int64_t expert, int64_t column, int64_t end, int64_t rows) const {
    const int64_t first = expert * columns_ + column;
    const int64_t* offsets = offsets_.in(frame);
    for (int64_t row = 0; row < rows; ++row) {
      gemv_({.x = frame.first(x_) + offsets[row],
             .depth = depth_,
             .digits = digits_,
             .codes = frame.first<uint8_t>(codes_) + first * words_ * 4,
             .scales = frame.first(scales_) + first * blocks_,
             .zeros = zeros_ ? frame.first(*zeros_) + first * blocks_ : nullptr,
             .default_zero = default_zeros_.front(),
             .block = format_.block,
             .y = frame.base(sink_.result) + offsets[rows_of_block_ + row] + column,
             .columns = end - column});
    }
  }

  void multiply_panel(const Frame& frame, int64_t expert, int64_t column, int64_t rows) const {
    const int64_t width = simd_->panel;
    const int64_t columns = std::min(width, columns_ - column);
    const int64_t first = expert * columns_ + column;
    const float* codes = reinterpret_cast<const float*>(frame.first<uint8_t>(codes_)) + first * words_;
    const float* scales = frame.first(scales_) + first * blocks_;
    float* own_codes = panel_.in(frame);
    float* own_scales = own_codes + words_ * width;
    float* own_zeros = own_scales + blocks_ * width;
    if (columns < width) std::fill(own_codes, own_zeros + blocks_ * width, 0.F);
    simd_->transpose(codes, words_, own_codes, width, words_, columns);
    simd_->transpose(scales, blocks_, own_scales, width, blocks_, columns);
    if (zeros_) simd_->transpose(frame.first(*zeros_) + first * blocks_, blocks_, own_zeros, width, blocks_, columns);

    const PackedPanel b = {own_codes, own_scales, zeros_ ? own_zeros : default_zeros_.data(), zeros_ ? width : 0,
                           format_.block};
    float* c = frame.base(sink_.result) + column;
    if (multiply_bytes_ == nullptr) return multiply_unpacked(frame, b, c, rows, columns);
    const int64_t ahead = column + 2 * width <= columns_ ? width : 0;
    multiply_bytes_({.a = frame.base<InputGroup>(rounded_),
                     .a_rows = offsets_.in(frame),
                     .groups = depth_ / InputGroup::size,
                     .digits = digits_,
                     .b = b,
                     .next_codes = codes + ahead * words_,
                     .next_scales = scales + ahead * blocks_,
                     .c = c,
                     .c_rows = offsets_.in(frame) + rows_of_block_,
                     .rows = rows,
                     .columns = columns});
  }

  void multiply_unpacked(const Frame& frame, const PackedPanel& b, float* c, int64_t rows, int64_t columns) const {
    Multiply multiply{.a_rows = offsets_.in(frame),
                      .b = unpacked_.in(frame),
                      .b_pitch = simd_->panel,
                      .c = c,
                      .c_rows = offsets_.in(frame) + rows_of_block_,
                      .rows = rows,
                      .columns = columns};
    for (int64_t done = 0; done < depth_; done += unpacked_depth) {
      multiply.a = frame.first(x_) + done;
      multiply.depth = std::min(unpacked_depth, depth_ - done);
      simd_->packed.unpack[static_cast<size_t>(format_.encoding)](b, done, multiply.depth, unpacked_.in(frame));
      simd_->multiply(multiply);
      multiply.accumulate = true;
    }
  }

  const Simd* simd_;
  WeightFormat format_;
  Array x_;
  int64_t depth_;
  int64_t blocks_;
  int64_t words_;
  int64_t columns_;
  int64_t rows_;
  /// How many rows of the result each row of the input makes.
  int64_t rows_of_input_;
  std::vector<float> default_zeros_;
  std::optional<Array> chosen_;
  int64_t experts_ = 1;
  Array codes_;
  Array scales_;
  std::optional<Array> zeros_;
  Sink sink_;

  /// Null if the weights are transposed.
  void (*gemv_)(const Gemv&) = nullptr;
  /// Null if the weights are unpacked.
  void (*multiply_bytes_)(const MultiplyPacked&) = nullptr;
  int64_t digits_ = 1;
  Array rounded_;
  /// In `rounded_` if the panels meet that, and otherwise in `x_`.
  int64_t row_pitch_ = 0;

  int64_t row_blocks_ = 1;
  int64_t rows_of_block_ = 0;
  int64_t panels_of_item_ = 1;
  int64_t column_blocks_ = 1;
  Local<int64_t> offsets_;
  Local<float> panel_;
  Local<float> unpacked_;
};

void plan_packed(Anchor& anchor) {
  const PackedProduct product(anchor);
  anchor.program().add_pass(product.count(), product.cost(), product);
}

}  // namespace

constinit const Kernel packed_matmul_kernel = {plan_packed};

}  // namespace ingot::cpu
