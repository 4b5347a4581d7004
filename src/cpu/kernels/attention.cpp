#include <algorithm>
#include <array>

#include "cpu/kernels/product.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_queries = 48;

/// An item is a block of one head's queries. Its scores exist only in its thread's memory.
class Heads {
 public:
  explicit Heads(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        causal_(anchor.node.op.as<ops::Attention>()->causal),
        safe_softmax_(anchor.node.op.as<ops::Attention>()->safe_softmax),
        q_(anchor.builder.rows(anchor.inputs[0])),
        k_(packed(anchor.builder, anchor.inputs[1], {0, 2, 1, 3})),
        v_(packed(anchor.builder, anchor.inputs[2], {0, 2, 3, 1})),
        sink_(anchor.sink(anchor.results[0].sizes[2] * anchor.results[0].sizes[3])),
        keys_(anchor.inputs[1].shape[1]),
        blocks_(divide_up(q_.sizes[1], most_queries)),
        score_pitch_(k_.sizes[2] * simd_->panel + most_lanes),
        score_rows_(multiples(most_queries, score_pitch_)),
        q_rows_(multiples(most_queries, q_.strides[1])),
        result_rows_(multiples(most_queries, sink_.width)),
        scores_(anchor.program().local<float>(std::min(most_queries, q_.sizes[1]) * score_pitch_)) {
    scale_.fill(static_cast<float>(anchor.node.op.as<ops::Attention>()->scale));
    if (anchor.inputs.size() > 3) mask_ = for_each_score(anchor.builder, anchor.inputs[3]);
    if (anchor.inputs.size() > 4) keep_ = for_each_score(anchor.builder, anchor.inputs[4]);
  }

  int64_t count() const { return q_.sizes[0] * q_.sizes[2] * blocks_; }
  int64_t cost() const { return std::min(most_queries, q_.sizes[1]) * keys_ * (2 + q_.sizes[3] / 8); }

  void operator()(const Frame& frame, int64_t item) const {
    Block block{.batch = item / blocks_ / q_.sizes[2], .head = item / blocks_ % q_.sizes[2]};
    block.query = item % blocks_ * most_queries;
    block.queries = std::min(most_queries, q_.sizes[1] - block.query);
    block.keys = causal_ ? std::min(keys_, block.query + block.queries) : keys_;
    score(frame, block);
    weigh(frame, block);
    mix(frame, block);
  }

 private:
  struct Block {
    int64_t batch = 0;
    int64_t head = 0;
    int64_t query = 0;
    int64_t queries = 0;
    int64_t keys = 0;
  };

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

  static Map::Operand rows_of(const Frame& frame, const Array& mask, const Block& block) {
    const Ints& strides = mask.strides;
    return {frame.first(mask) + block.batch * strides[0] + block.head * strides[1] + block.query * strides[2],
            strides[2]};
  }

  Multiply times(const Frame& frame, const Array& panels, const Block& block) const {
    const int64_t key_head = block.head / (q_.sizes[2] / panels.sizes[1]);
    return {.b = frame.first(panels) + block.batch * panels.strides[0] + key_head * panels.strides[1],
            .b_pitch = simd_->panel,
            .panel_pitch = panels.strides[2],
            .rows = block.queries};
  }

  void score(const Frame& frame, const Block& block) const {
    float* scores = scores_.in(frame);
    Multiply multiply = times(frame, k_, block);
    multiply.a =
        frame.first(q_) + block.batch * q_.strides[0] + block.query * q_.strides[1] + block.head * q_.strides[2];
    multiply.a_rows = q_rows_.data();
    multiply.depth = q_.sizes[3];
    multiply.c = scores;
    multiply.c_rows = score_rows_.data();
    multiply.columns = divide_up(block.keys, simd_->panel) * simd_->panel;
    simd_->multiply(multiply);

    Map map{{{scores, score_pitch_}, {scale_.data(), 0, 0}}, scores, score_pitch_, block.queries, block.keys};
    if (mask_ && !keep_) {
      map.in[2] = rows_of(frame, *mask_, block);
      return simd_->functions.mul_add(map);
    }
    simd_->functions.mul(map);
    if (keep_) {
      static constexpr std::array<float, most_lanes> zeros{};
      Map choice = map;
      choice.in[0] = rows_of(frame, *keep_, block);
      choice.in[1] = map.in[0];
      choice.in[2] = {zeros.data(), 0, 0};
      simd_->functions.select(choice);
    }
    if (!mask_) return;
    map.in[1] = rows_of(frame, *mask_, block);
    simd_->functions.add(map);
  }

  void weigh(const Frame& frame, const Block& block) const {
    for (int64_t i = 0; i < block.queries; ++i) {
      float* row = scores_.in(frame) + score_rows_[i];
      const int64_t seen = causal_ ? std::min(keys_, block.query + i + 1) : keys_;
      const bool sees_nothing = simd_->softmax(row, row, seen, false) == -infinity && safe_softmax_;
      std::fill(row + (sees_nothing ? 0 : seen), row + block.keys, 0.F);
    }
  }

  void mix(const Frame& frame, const Block& block) const {
    const int64_t size = sink_.result.sizes[3];
    const int64_t offset = (block.batch * q_.sizes[1] + block.query) * sink_.width + block.head * size;
    Multiply multiply = times(frame, v_, block);
    multiply.a = scores_.in(frame);
    multiply.a_rows = score_rows_.data();
    multiply.depth = block.keys;
    multiply.c = frame.base(sink_.result) + offset;
    multiply.c_rows = result_rows_.data();
    multiply.columns = size;
    simd_->multiply(multiply);
    sink_.complete(frame, offset, block.queries, size);
  }

  const Simd* simd_;
  bool causal_;
  bool safe_softmax_;
  std::array<float, most_lanes> scale_{};
  Array q_;
  Array k_;
  Array v_;
  std::optional<Array> mask_;
  std::optional<Array> keep_;
  Sink sink_;
  int64_t keys_;
  int64_t blocks_;
  int64_t score_pitch_;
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
