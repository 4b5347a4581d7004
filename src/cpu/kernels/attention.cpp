// Attention with an online softmax, as in FlashAttention.
#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/kernels/product.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_queries = 48;
constexpr int64_t most_keys = 256;

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The run of keys outside which one query's mask hides all.
KeyRange visible_keys(const Simd& simd, std::span<const float> mask, double hiding_distance) {
  const float lowest = simd.max(mask.data(), std::ssize(mask)) - static_cast<float>(hiding_distance);
  const auto is_hidden = [&](float term) { return term < lowest; };
  return {std::ranges::find_if_not(mask, is_hidden) - mask.begin(),
          mask.rend() - std::find_if_not(mask.rbegin(), mask.rend(), is_hidden)};
}

/// An item is a block of one head's queries. Its scores exist only in its thread's memory, a tile of keys at a time.
class Heads {
 public:
  explicit Heads(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        op_(*anchor.node.op.as<ops::Attention>()),
        q_(anchor.builder.rows(anchor.inputs[0])),
        k_(packed(anchor.builder, anchor.inputs[1], {0, 2, 1, 3})),
        v_(packed(anchor.builder, anchor.inputs[2], {0, 2, 3, 1})),
        sink_(anchor.sink(anchor.results[0].sizes[2] * anchor.results[0].sizes[3])),
        keys_(anchor.inputs[1].shape[1]),
        blocks_(divide_up(q_.sizes[1], most_queries)),
        score_rows_(multiples(most_queries, score_pitch)),
        q_rows_(multiples(most_queries, q_.strides[1])),
        result_rows_(multiples(most_queries, sink_.width)),
        scores_(anchor.program().local<float>(most_queries * score_pitch)) {
    if (anchor.inputs.size() > 3) mask_ = for_each_score(anchor.builder, anchor.inputs[3]);
    if (anchor.inputs.size() > 4) keep_ = for_each_score(anchor.builder, anchor.inputs[4]);
    // Searching a mask pays only if the heads share it.
    if (mask_ && anchor.inputs[3].shape[1] == 1 && keys_ > most_queries) add_key_ranges(anchor.program());
  }

  int64_t count() const { return q_.sizes[0] * q_.sizes[2] * blocks_; }
  int64_t cost() const { return std::min(most_queries, q_.sizes[1]) * keys_ * (2 + q_.sizes[3] / 8); }

  void operator()(const Frame& frame, int64_t item) const {
    const Block block = block_of(item / blocks_ / q_.sizes[2], item / blocks_ % q_.sizes[2], item % blocks_);
    const KeyRange range = key_ranges_ ? frame.first<KeyRange>(*key_ranges_)[block.batch * blocks_ + item % blocks_]
                                       : KeyRange{0, keys_seen_by(block.query + block.queries - 1)};
    const int64_t size = sink_.result.sizes[3];
    const int64_t offset = (block.batch * q_.sizes[1] + block.query) * sink_.width + block.head * size;
    float* sums = frame.base(sink_.result) + offset;
    for (int64_t i = 0; i < block.queries; ++i) std::fill_n(sums + result_rows_[i], size, 0.F);

    std::array<OnlineSoftmax, most_queries> states;
    for (int64_t key = range.begin / simd_->panel * simd_->panel; key < range.end; key += most_keys) {
      const KeyRange tile = {key, std::min(key + most_keys, range.end)};
      score(frame, block, tile);
      for (int64_t i = 0; i < block.queries; ++i)
        rescale(sums + result_rows_[i], weigh(frame, block, tile, i, states[i]));
      mix(frame, block, tile, sums);
    }
    for (int64_t i = 0; i < block.queries; ++i) {
      rescale(sums + result_rows_[i], states[i].total == 0 && op_.safe_softmax ? 0 : 1 / states[i].total);
      if (op_.zeroes_nans && std::isnan(states[i].total)) mix_with_zeros(frame, block, i, sums + result_rows_[i]);
    }
    sink_.complete(frame, offset, block.queries, size);
  }

 private:
  /// The padding keeps the rows in different sets of the cache.
  static constexpr int64_t score_pitch = most_keys + most_lanes;

  struct Block {
    int64_t batch = 0;
    int64_t head = 0;
    int64_t query = 0;
    int64_t queries = 0;
  };

  Block block_of(int64_t batch, int64_t head, int64_t number) const {
    const int64_t query = number * most_queries;
    return {batch, head, query, std::min(most_queries, q_.sizes[1] - query)};
  }

  int64_t keys_seen_by(int64_t query) const { return op_.causal ? std::min(keys_, query + 1) : keys_; }

  /// [batch, key heads, panels, depth, panel]
  static Array packed(Builder& builder, const Lazy& x, const Ints& order) {
    return pack_panels(builder, builder.transpose(x, order), in_scratch(builder.program()));
  }

  /// [batch, heads, queries, keys]
  Array for_each_score(Builder& builder, const Lazy& mask) const {
    Ints shape = mask.shape;
    shape.back() = keys_;
    const Array rows = builder.rows(builder.broadcast(mask, shape));
    return rows.with(rows.broadcast({q_.sizes[0], q_.sizes[2], q_.sizes[1], keys_}));
  }

  static const float* row_of(const Frame& frame, const Array& mask, const Block& block, int64_t i) {
    const Ints& strides = mask.strides;
    return frame.first(mask) + block.batch * strides[0] + block.head * strides[1] + (block.query + i) * strides[2];
  }

  /// Adds a pass that finds the keys that each block of queries sees, so that windows and padding cost nothing.
  void add_key_ranges(Program& program) {
    key_ranges_ = program.scratch(DType::i64, {q_.sizes[0] * blocks_, 2});
    const auto work = [heads = *this](const Frame& frame, int64_t item) {
      const Block block = heads.block_of(item / heads.blocks_, 0, item % heads.blocks_);
      KeyRange all = {heads.keys_, 0};
      for (int64_t i = 0; i < block.queries; ++i) {
        const float* mask = row_of(frame, *heads.mask_, block, i);
        const KeyRange own =
            visible_keys(*heads.simd_, {mask, mask + heads.keys_seen_by(block.query + i)}, heads.op_.hiding_distance());
        all = {std::min(all.begin, own.begin), std::max(all.end, own.end)};
      }
      frame.first<KeyRange>(*heads.key_ranges_)[item] = all;
    };
    program.add_pass(q_.sizes[0] * blocks_, std::min(most_queries, q_.sizes[1]) * keys_, work);
  }

  Multiply times(const Frame& frame, const Array& panels, const Block& block) const {
    const int64_t key_head = block.head / (q_.sizes[2] / panels.sizes[1]);
    return {.b = frame.first(panels) + block.batch * panels.strides[0] + key_head * panels.strides[1],
            .b_pitch = simd_->panel,
            .panel_pitch = panels.strides[2],
            .rows = block.queries};
  }

  void score(const Frame& frame, const Block& block, const KeyRange& tile) const {
    Multiply multiply = times(frame, k_, block);
    multiply.a =
        frame.first(q_) + block.batch * q_.strides[0] + block.query * q_.strides[1] + block.head * q_.strides[2];
    multiply.a_rows = q_rows_.data();
    multiply.depth = q_.sizes[3];
    multiply.b += tile.begin / simd_->panel * multiply.panel_pitch;
    multiply.c = scores_.in(frame);
    multiply.c_rows = score_rows_.data();
    multiply.columns = divide_up(tile.end - tile.begin, simd_->panel) * simd_->panel;
    simd_->multiply(multiply);
  }

  /// Turns one query's scores into weights, and returns the factor by which its earlier ones shrink.
  float weigh(const Frame& frame, const Block& block, const KeyRange& tile, int64_t i, OnlineSoftmax& state) const {
    float* row = scores_.in(frame) + score_rows_[i];
    const int64_t seen = std::clamp(keys_seen_by(block.query + i), tile.begin, tile.end) - tile.begin;
    std::fill(row + seen, row + tile.end - tile.begin, 0.F);
    if (keep_) {
      static constexpr std::array<float, most_lanes> zeros{};
      const float* keep = row_of(frame, *keep_, block, i) + tile.begin;
      simd_->functions.select({{{keep}, {row}, {zeros.data(), 0, 0}}, row, 0, 1, seen});
    }
    const float* mask = mask_ ? row_of(frame, *mask_, block, i) + tile.begin : nullptr;
    return simd_->online_softmax(row, static_cast<float>(op_.scale), mask, seen, state);
  }

  void rescale(float* sums, float factor) const {
    if (factor != 1) scale_row(*simd_, sums, sink_.result.sizes[3], factor);
  }

  void mix(const Frame& frame, const Block& block, const KeyRange& tile, float* sums) const {
    Multiply multiply = times(frame, v_, block);
    multiply.a = scores_.in(frame);
    multiply.a_rows = score_rows_.data();
    multiply.depth = tile.end - tile.begin;
    multiply.b += tile.begin * simd_->panel;
    multiply.c = sums;
    multiply.c_rows = result_rows_.data();
    multiply.columns = sink_.result.sizes[3];
    multiply.accumulate = true;
    simd_->multiply(multiply);
  }

  /// Weights of zero still pass on a value that is not finite, as a NaN.
  void mix_with_zeros(const Frame& frame, const Block& block, int64_t i, float* sums) const {
    const Multiply values = times(frame, v_, block);
    for (int64_t column = 0; column < sink_.result.sizes[3]; ++column) {
      const float* first = values.b + column / simd_->panel * values.panel_pitch + column % simd_->panel;
      sums[column] = 0;
      for (int64_t key = 0; key < keys_seen_by(block.query + i); ++key) sums[column] += 0 * first[key * values.b_pitch];
    }
  }

  const Simd* simd_;
  ops::Attention op_;
  Array q_;
  Array k_;
  Array v_;
  std::optional<Array> mask_;
  std::optional<Array> keep_;
  /// By item of the batch and block of queries.
  std::optional<Array> key_ranges_;
  Sink sink_;
  int64_t keys_;
  int64_t blocks_;
  Ints score_rows_;
  Ints q_rows_;
  Ints result_rows_;
  Local<float> scores_;
};

void plan_attention(Anchor& anchor) {
  const Heads heads(anchor);
  anchor.program().add_pass(heads.count(), heads.cost(), heads);
}

}  // namespace

constinit const Kernel attention_kernel = {plan_attention};

}  // namespace ingot::cpu
