#include "cpu/kernels/product.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/indexing.hpp"

namespace ingot::cpu {
namespace {

// A K block of one panel stays in the first-level cache while it meets a block's rows, which stay in the second with
// the block's sums.
constexpr int64_t most_depth = 256;
constexpr int64_t most_rows = 216;
constexpr int64_t most_columns = 256;
constexpr int64_t blocks_per_thread = 4;
/// With fewer rows, a block would wait for its weights.
constexpr int64_t least_rows = 48;

/// Part of the summed axis, for one call of `multiply`.
struct KBlock {
  Ints a_offsets;
  int64_t depth = 0;
  int64_t b_row = 0;
};

std::vector<KBlock> cut_into_k_blocks(const Product& product, int64_t most) {
  const int64_t depth = divide_up(product.depth, divide_up(product.depth, most));
  std::vector<KBlock> k_blocks;
  for (const Product::Segment& segment : product.segments) {
    for (int64_t done = 0; done < product.depth; done += depth) {
      const int64_t so_far = k_blocks.empty() ? 0 : std::ssize(k_blocks.back().a_offsets) * depth;
      const bool continues = so_far > 0 && so_far + depth <= most && k_blocks.back().b_row + so_far == segment.b_row;
      if (!continues || depth < product.depth) {
        k_blocks.push_back({{}, std::min(depth, product.depth - done), segment.b_row + done});
      }
      k_blocks.back().a_offsets.push_back(segment.a_offset + done);
    }
  }
  if (k_blocks.empty()) k_blocks.emplace_back();  // The sums are zero, but are still finished.
  return k_blocks;
}

/// An axis cut into nearly equal blocks, each a whole number of tiles.
struct Cut {
  int64_t size = 0;
  int64_t tile = 0;
  int64_t blocks = 0;

  int64_t tiles() const { return divide_up(size, tile); }
  int64_t start(int64_t block) const { return std::min(size, tiles() * block / blocks * tile); }
  int64_t longest() const { return divide_up(tiles(), blocks) * tile; }
};

class Blocks {
 public:
  Blocks(Program& program, Product product, Sink sink)
      : simd_(&program.simd()), product_(std::move(product)), sink_(std::move(sink)) {
    const int64_t rows = product_.c_rows.count();
    rows_ = {rows, simd_->tile_rows, divide_up(rows, most_rows)};
    columns_ = {product_.columns, simd_->panel, divide_up(product_.columns, most_columns)};
    if (program.threads() > 1) share_out(program.threads());
    // A single tile of rows uses each weight once, so nothing is gained by keeping any in the cache.
    k_blocks_ = cut_into_k_blocks(product_, rows_.tiles() == 1 ? 16 * most_depth : most_depth);
    offsets_ = program.local<int64_t>(2 * rows_.longest());
  }

  int64_t count() const { return product_.c_batches.count() * rows_.blocks * columns_.blocks; }

  int64_t cost() const {
    return rows_.longest() * columns_.longest() * (1 + std::ssize(product_.segments) * product_.depth / 16);
  }

  void operator()(const Frame& frame, int64_t block) const {
    const int64_t batch = block / columns_.blocks / rows_.blocks;
    const int64_t row_block = block / columns_.blocks % rows_.blocks;
    const int64_t column_block = block % columns_.blocks;
    const int64_t row = rows_.start(row_block);
    const int64_t column = columns_.start(column_block);
    const std::span<int64_t> a_rows(offsets_.in(frame), rows_.start(row_block + 1) - row);
    const std::span<int64_t> c_rows(a_rows.data() + a_rows.size(), a_rows.size());
    product_.a_rows.list_offsets(row, a_rows);
    product_.c_rows.list_offsets(row, c_rows);

    const int64_t panel_pitch = product_.b.sizes.end()[-2] * simd_->panel;
    const float* b = frame.first(product_.b) + product_.b_batches.at(batch) + column / simd_->panel * panel_pitch;
    const int64_t c_offset = product_.c_batches.at(batch) + column;
    Multiply multiply{.a = frame.base(product_.a_rows) + product_.a_batches.at(batch),
                      .a_rows = a_rows.data(),
                      .b_pitch = simd_->panel,
                      .panel_pitch = panel_pitch,
                      .c = frame.base(sink_.result) + c_offset,
                      .c_rows = c_rows.data(),
                      .rows = std::ssize(a_rows),
                      .columns = columns_.start(column_block + 1) - column};
    const float* next_block = b + divide_up(multiply.columns, simd_->panel) * panel_pitch;
    const Requantize requantize = sink_.bytes ? sink_.bytes->from(frame, c_offset) : Requantize();

    for (const KBlock& k_block : k_blocks_) {
      const bool is_last = &k_block == &k_blocks_.back();
      multiply.segment_offsets = k_block.a_offsets.data();
      multiply.segments = std::ssize(k_block.a_offsets);
      multiply.depth = k_block.depth;
      multiply.b = b + k_block.b_row * simd_->panel;
      multiply.next_b = is_last ? next_block : b + (&k_block)[1].b_row * simd_->panel;
      if (is_last) multiply.finish = sink_.finish(frame).from(c_offset, c_offset % sink_.width);
      if (is_last && sink_.scale) {
        multiply.scale = frame.first(*sink_.scale) + c_offset % sink_.width;
        multiply.corrections = b + panel_pitch - simd_->panel;
        multiply.requantize = sink_.bytes ? &requantize : nullptr;
      }
      kernel()(multiply);
      multiply.accumulate = true;
    }
    sink_.complete(frame, c_offset + c_rows[0], multiply.rows, multiply.columns);
  }

 private:
  decltype(Simd::multiply) kernel() const {
    if (product_.is_widened) return simd_->multiply_widened;
    return sink_.scale ? simd_->multiply_quantized : simd_->multiply;
  }

  /// Cuts the longer side of a block until each thread has several, and all have as many.
  void share_out(int threads) {
    while (count() < blocks_per_thread * threads ||
           (count() % threads != 0 && count() < 4 * blocks_per_thread * threads)) {
      const bool can_cut_rows = rows_.size / (rows_.blocks + 1) >= least_rows;
      const bool can_cut_columns = columns_.blocks < columns_.tiles();
      if (!can_cut_rows && !can_cut_columns) return;
      const bool prefers_rows = rows_.size > columns_.size;
      ++(can_cut_rows && (prefers_rows || !can_cut_columns) ? rows_ : columns_).blocks;
    }
  }

  const Simd* simd_;
  Product product_;
  Sink sink_;
  Cut rows_;
  Cut columns_;
  std::vector<KBlock> k_blocks_;
  Local<int64_t> offsets_;
};

/// Stores b[..., panels * panel, K] as to[..., panels, K, panel].
void store_panels(Builder& builder, const Lazy& b, const Array& to) {
  if (to.count() == 0) return;
  Ints order(to.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-1], order.end()[-2]);
  builder.store(builder.transpose(b.reshaped(to.transposed(order).sizes), order), to);
}

}  // namespace

Ints multiples(int64_t count, int64_t step) {
  Ints result(count);
  Layout{0, {count}, {step}}.list_offsets(0, result);
  return result;
}

void scale_row(const Simd& simd, float* x, int64_t count, float factor) {
  std::array<float, most_lanes> factors;
  factors.fill(factor);
  simd.functions.mul({{{x}, {factors.data(), 0, 0}}, x, 0, 1, count});
}

Array pack_panels(Builder& builder, const Lazy& b, const Allocate& allocate) {
  const Simd& simd = builder.program().simd();
  const int64_t axis = b.rank() - 2;
  Ints sizes = b.shape;
  sizes[axis] = divide_up(sizes[axis], simd.panel);
  sizes.push_back(simd.panel);
  Array packed = allocate(sizes);

  const int64_t whole = b.shape[axis] / simd.panel;
  const int64_t rest = b.shape[axis] % simd.panel;
  store_panels(builder, builder.slice(b, axis, 0, whole * simd.panel), packed.with(packed.sliced(axis, 0, whole)));
  if (rest > 0) {
    Ints shape = b.shape;
    shape[axis] = simd.panel;
    const Array padded = builder.program().scratch(DType::f32, shape);
    pad(builder, builder.slice(b, axis, whole * simd.panel, rest), builder.scalar(DType::f32, 0), Ints(b.rank()),
        padded);
    store_panels(builder, Lazy::of(padded), packed.with(packed.sliced(axis, whole, 1)));
  }
  return packed;
}

Array pack_matrix(const Node& /*node*/, Builder& builder, const Lazy& b, bool /*fixed*/, const Allocate& allocate) {
  return pack_panels(builder, b, allocate);
}

void add_product(Program& program, Product product, const Sink& sink) {
  if (product.c_rows.count() == 0) return;
  product.a_rows = product.a_rows.with(product.a_rows.collapsed());
  product.c_rows = product.c_rows.collapsed();
  const Blocks blocks(program, std::move(product), sink);
  program.add_pass(blocks.count(), blocks.cost(), blocks);
}

}  // namespace ingot::cpu
