// Each key is read once for all the heads that share it. When there are few queries the keys are split, and a second
// pass merges the results ("Flash-Decoding", Dao and others, 2023). That gives every thread work, and all the heads
// take one split in turn, so that each part of memory is visited once.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "cpu/kernels/product.hpp"
#include "graph/ops/decoding.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t most_score_rows = 96;
constexpr int64_t tile_keys = 64;
/// For so few queries and heads, the keys and values are read where they lie.
constexpr int64_t most_direct_rows = 8;
/// One split and the next, which is fetched meanwhile, stay in the L2 cache.
constexpr int64_t split_keys = 128;

/// Keys or values, [pages, page, heads, size], in their own type.
class Pages {
 public:
  Pages(Builder& builder, const Lazy& x) : array_(builder.in_memory(x)) {
    if (array_.sizes[3] > 1 && array_.strides[3] != 1) array_ = builder.dense(x);
    element_bytes_ = bytes_of(array_.dtype);
    if (array_.dtype != DType::f32) widen_ = find_conversion(builder.program().simd(), array_.dtype, DType::f32);
  }

  int64_t page() const { return array_.sizes[1]; }
  int64_t size() const { return array_.sizes[3]; }
  int64_t pitch() const { return array_.strides[1]; }
  bool holds_floats() const { return widen_ == nullptr; }

  const std::byte* row(const Frame& frame, const int64_t* table, int64_t head, int64_t place) const {
    const int64_t number = std::clamp<int64_t>(table[place / page()], 0, array_.sizes[0] - 1);
    const int64_t offset =
        array_.offset + number * array_.strides[0] + place % page() * pitch() + head * array_.strides[2];
    return frame.base<std::byte>(array_) + offset * element_bytes_;
  }

  /// What to fetch while reading at `place` in the keys from `begin` to `end`. Where the rows of several heads take
  /// turns, each head fetches one piece of all the next split's rows, since memory is fastest in order.
  const float* stretch_ahead(const Frame& frame, const int64_t* table, int64_t head, int64_t begin, int64_t end,
                             int64_t place, int64_t capacity) const {
    const auto row_at = [&](int64_t ahead) {
      return reinterpret_cast<const float*>(row(frame, table, head, std::min(ahead, capacity - 1)));
    };
    if (pitch() <= size()) return row_at(place + tile_keys);
    const int64_t within = (array_.offset + head * array_.strides[2]) % pitch();
    const int64_t start = within * (end - begin) + (place - begin) * size();
    return row_at(end + start / pitch()) - within + start % pitch();
  }

  /// Calls `visit(place, rows, count)` for each run of the places from `begin` to `end` that lies in one page.
  template <typename Visit>
  void for_each_run(const Frame& frame, const int64_t* table, int64_t head, int64_t begin, int64_t end,
                    const Visit& visit) const {
    while (begin < end) {
      const int64_t count = std::min(end - begin, page() - begin % page());
      visit(begin, row(frame, table, head, begin), count);
      begin += count;
    }
  }

  void copy(const std::byte* rows, int64_t count, float* to, int64_t to_pitch) const {
    if (widen_ != nullptr) return widen_({{{rows, pitch()}}, to, to_pitch, count, size()});
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_pitch, rows + i * pitch() * sizeof(float), size() * sizeof(float));
  }

 private:
  Array array_;
  int64_t element_bytes_ = 0;
  MapFunction widen_ = nullptr;
};

/// An item is a block of one sequence's queries, the heads that share a key head, and a part of the keys.
class PagedHeads {
 public:
  explicit PagedHeads(Anchor& anchor)
      : simd_(&anchor.program().simd()),
        op_(*anchor.node.op.as<ops::PagedAttention>()),
        q_(anchor.builder.rows(anchor.inputs[0])),
        k_(anchor.builder, anchor.inputs[1]),
        v_(anchor.builder, anchor.inputs[2]),
        table_(anchor.builder.dense(anchor.inputs[3])),
        lengths_(anchor.builder.dense(anchor.inputs[4])),
        offsets_(anchor.builder.dense(anchor.inputs[5])),
        result_(anchor.results[0]),
        key_heads_(anchor.inputs[1].shape[2]),
        group_(q_.sizes[1] / key_heads_),
        capacity_(table_.sizes[1] * k_.page()),
        value_pitch_(divide_up(v_.size(), simd_->panel) * simd_->panel) {
    Program& program = anchor.program();
    if (anchor.inputs.size() > 6) sinks_ = anchor.builder.dense(anchor.inputs[6]);
    const int64_t most_queries = std::max<int64_t>(op_.most_queries.evaluate(anchor.bindings), 1);
    queries_ = std::clamp<int64_t>(most_score_rows / group_, 1, most_queries);
    blocks_ = divide_up(most_queries, queries_);
    const int64_t for_threads = program.threads() > 1 ? divide_up(4 * program.threads(), count()) : 1;
    splits_ = std::min(std::max(most_queries == 1 ? divide_up(capacity_, split_keys) : 1, for_threads),
                       divide_up(capacity_, tile_keys));
    // The merge reads whole panels.
    parts_ = merges() ? program.scratch(DType::f32, {splits_ * result_.count() + simd_->panel}) : result_;
    shares_ = program.local<float>(splits_ + 1);
    log_sums_ = program.scratch(DType::f32, {splits_, q_.sizes[0], q_.sizes[1]});

    score_pitch_ = divide_up(capacity_, tile_keys) * tile_keys + most_lanes;
    score_rows_ = multiples(queries_ * group_, score_pitch_);
    for (int64_t row = 0; row < queries_ * group_; ++row) {
      q_rows_.push_back(row / group_ * q_.strides[0] + row % group_ * q_.strides[1]);
      result_rows_.push_back((row / group_ * q_.sizes[1] + row % group_) * v_.size());
    }
    scores_ = program.local<float>(queries_ * group_ * score_pitch_);
    tile_ = program.local<float>(tile_keys * std::max(2 * k_.size(), value_pitch_));
  }

  int64_t count() const { return table_.sizes[0] * key_heads_ * blocks_ * splits_; }
  int64_t cost() const { return capacity_ / splits_ * k_.size() * (8 + queries_ * group_) / 8; }

  void attend(const Frame& frame, int64_t item) const {
    const Block block = block_of(frame, item);
    if (block.rows <= 0) return;
    const bool is_direct = block.rows <= most_direct_rows;
    is_direct ? score_directly(frame, block) : score(frame, block);
    weigh(frame, block);
    is_direct&& v_.size() == value_pitch_&& block.begin < block.end ? mix_directly(frame, block) : mix(frame, block);
  }

  /// Weighs each part by its share of the softmax's sum, which the sink joins.
  void merge(const Frame& frame, int64_t token) const {
    const int64_t heads = q_.sizes[1];
    float* y = frame.first(result_) + token * heads * v_.size();
    if (token >= frame.first<int64_t>(offsets_)[table_.sizes[0]]) return std::fill(y, y + heads * v_.size(), 0.F);
    if (!merges()) return;
    float* shares = shares_.in(frame);
    for (int64_t head = 0; head < heads; ++head) {
      const float* log_sums = frame.first(log_sums_) + token * heads + head;
      for (int64_t i = 0; i < splits_; ++i) shares[i] = log_sums[i * log_sums_.strides[0]];
      shares[splits_] = sinks_ ? frame.first(*sinks_)[head] : -infinity;
      if (simd_->softmax(shares, shares, splits_ + 1, false) == -infinity) std::fill_n(shares, splits_, 0.F);
      simd_->multiply({.a = shares,
                       .a_rows = &Multiply::no_offset,
                       .depth = splits_,
                       .b = frame.first(parts_) + (token * heads + head) * v_.size(),
                       .b_pitch = result_.count(),
                       .panel_pitch = simd_->panel,
                       .c = y + head * v_.size(),
                       .c_rows = &Multiply::no_offset,
                       .rows = 1,
                       .columns = v_.size()});
    }
  }

 private:
  struct Block {
    const int64_t* table = nullptr;
    int64_t key_head = 0;
    int64_t split = 0;
    /// The first query's token, and its place among the keys.
    int64_t token = 0;
    int64_t position = 0;
    int64_t rows = 0;
    /// The keys.
    int64_t begin = 0;
    int64_t end = 0;
  };

  bool merges() const { return splits_ > 1 || sinks_; }

  int64_t first_seen(int64_t position) const {
    return op_.window > 0 ? std::max<int64_t>(position - op_.window + 1, 0) : 0;
  }

  Block block_of(const Frame& frame, int64_t item) const {
    const int64_t sequence = item / splits_ / blocks_ / key_heads_;
    const auto offset = [&](int64_t index) {
      return std::clamp<int64_t>(frame.first<int64_t>(offsets_)[index], 0, q_.sizes[0]);
    };
    Block block{.table = frame.first<int64_t>(table_) + sequence * table_.sizes[1],
                .key_head = item / blocks_ % key_heads_,
                .split = item / blocks_ / key_heads_ % splits_,
                .token = offset(sequence) + item % blocks_ * queries_};
    const int64_t left = offset(sequence + 1) - block.token;
    block.rows = std::min(left, queries_) * group_;
    block.position = frame.first<int64_t>(lengths_)[sequence] - left;
    const int64_t end = std::clamp<int64_t>(block.position + std::min(left, queries_), 0, capacity_);
    const int64_t begin = std::min(first_seen(block.position), end);
    const int64_t share = divide_up(divide_up(end - begin, splits_), tile_keys) * tile_keys;
    block.begin = std::min(begin + block.split * share, end);
    block.end = std::min(block.begin + share, end);
    return block;
  }

  /// Visits the runs of one tile, with their places in it.
  template <typename Visit>
  void read_tile(const Frame& frame, const Pages& pages, const Block& block, int64_t begin, const Visit& visit) const {
    pages.for_each_run(frame, block.table, block.key_head, begin, std::min(begin + tile_keys, block.end),
                       [&](int64_t place, const std::byte* rows, int64_t count) { visit(place - begin, rows, count); });
  }

  /// Makes each run of the block the `b` of `multiply`, and calls `visit` with its place in the block and its length.
  template <typename Visit>
  void read_directly(const Frame& frame, const Pages& pages, const Block& block, Multiply& multiply,
                     const Visit& visit) const {
    multiply.b_pitch = pages.holds_floats() ? pages.pitch() : pages.size();
    for (int64_t begin = block.begin; begin < block.end; begin += tile_keys) {
      read_tile(frame, pages, block, begin, [&](int64_t place, const std::byte* rows, int64_t count) {
        if (pages.holds_floats()) {
          multiply.b = reinterpret_cast<const float*>(rows);
          multiply.next_b =
              pages.stretch_ahead(frame, block.table, block.key_head, block.begin, block.end, begin + place, capacity_);
        } else {
          pages.copy(rows, count, tile_.in(frame), pages.size());
          multiply.b = multiply.next_b = tile_.in(frame);
        }
        visit(begin + place - block.begin, count);
      });
    }
  }

  const float* queries_of(const Frame& frame, const Block& block) const {
    return frame.first(q_) + block.token * q_.strides[0] + block.key_head * group_ * q_.strides[1];
  }

  float* part_of(const Frame& frame, const Block& block) const {
    const int64_t first_head = block.token * q_.sizes[1] + block.key_head * group_;
    return frame.first(parts_) + block.split * result_.count() + first_head * v_.size();
  }

  void score_directly(const Frame& frame, const Block& block) const {
    Multiply multiply{.a = queries_of(frame, block),
                      .a_rows = q_rows_.data(),
                      .depth = k_.size(),
                      .c_rows = score_rows_.data(),
                      .rows = block.rows};
    read_directly(frame, k_, block, multiply, [&](int64_t place, int64_t count) {
      multiply.c = scores_.in(frame) + place;
      multiply.columns = count;
      simd_->dot_rows(multiply);
    });
  }

  void mix_directly(const Frame& frame, const Block& block) const {
    Multiply multiply{.a_rows = score_rows_.data(),
                      .c = part_of(frame, block),
                      .c_rows = result_rows_.data(),
                      .rows = block.rows,
                      .columns = v_.size()};
    read_directly(frame, v_, block, multiply, [&](int64_t place, int64_t count) {
      multiply.a = scores_.in(frame) + place;
      multiply.depth = count;
      multiply.accumulate = place > 0;
      simd_->mix_rows(multiply);
    });
  }

  void score(const Frame& frame, const Block& block) const {
    float* tile = tile_.in(frame);
    float* widened = tile + tile_keys * k_.size();
    Multiply multiply{.a = queries_of(frame, block),
                      .a_rows = q_rows_.data(),
                      .depth = k_.size(),
                      .b = tile,
                      .b_pitch = tile_keys,
                      .panel_pitch = simd_->panel,
                      .c_rows = score_rows_.data(),
                      .rows = block.rows};
    for (int64_t begin = block.begin; begin < block.end; begin += tile_keys) {
      read_tile(frame, k_, block, begin, [&](int64_t place, const std::byte* rows, int64_t count) {
        if (!k_.holds_floats()) k_.copy(rows, count, widened, k_.size());
        const float* from = k_.holds_floats() ? reinterpret_cast<const float*>(rows) : widened;
        simd_->transpose(from, k_.holds_floats() ? k_.pitch() : k_.size(), tile + place, tile_keys, k_.size(), count);
      });
      multiply.c = scores_.in(frame) + begin - block.begin;
      multiply.columns = std::min(tile_keys, block.end - begin);
      simd_->multiply(multiply);
    }
  }

  /// Turns scores into weights, and returns the logarithm of their softmax's sum.
  float weigh_row(float* scores, int64_t count) const {
    if (op_.softcap > 0) {
      scale_row(*simd_, scores, count, static_cast<float>(op_.scale / op_.softcap));
      simd_->functions.tanh({{{scores}}, scores, 0, 1, count});
    }
    OnlineSoftmax state;
    simd_->online_softmax(scores, static_cast<float>(op_.softcap > 0 ? op_.softcap : op_.scale), nullptr, count, state);
    scale_row(*simd_, scores, count, state.total == 0 ? 0 : 1 / state.total);
    return state.largest + std::log(state.total);
  }

  void weigh(const Frame& frame, const Block& block) const {
    const int64_t keys = block.end - block.begin;
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t query = row / group_;
      float* scores = scores_.in(frame) + score_rows_[row];
      const int64_t begin = std::clamp<int64_t>(first_seen(block.position + query) - block.begin, 0, keys);
      const int64_t end = std::clamp(block.position + query + 1 - block.begin, begin, keys);
      const float log_sum = weigh_row(scores + begin, end - begin);
      std::fill(scores, scores + begin, 0.F);
      std::fill(scores + end, scores + keys, 0.F);
      frame.first(log_sums_)[block.split * log_sums_.strides[0] + (block.token + query) * q_.sizes[1] +
                             block.key_head * group_ + row % group_] = log_sum;
    }
  }

  void mix(const Frame& frame, const Block& block) const {
    float* tile = tile_.in(frame);
    Multiply multiply{.a_rows = score_rows_.data(),
                      .b = tile,
                      .b_pitch = value_pitch_,
                      .panel_pitch = simd_->panel,
                      .c = part_of(frame, block),
                      .c_rows = result_rows_.data(),
                      .rows = block.rows,
                      .columns = v_.size()};
    const auto add = [&](int64_t begin, int64_t count) {
      multiply.a = scores_.in(frame) + begin - block.begin;
      multiply.depth = count;
      simd_->multiply(multiply);
      multiply.accumulate = true;
    };
    for (int64_t begin = block.begin; begin < block.end; begin += tile_keys) {
      read_tile(frame, v_, block, begin, [&](int64_t place, const std::byte* rows, int64_t count) {
        v_.copy(rows, count, tile + place * value_pitch_, value_pitch_);
      });
      add(begin, std::min(tile_keys, block.end - begin));
    }
    // A product of no depth stores zeros.
    if (block.begin == block.end) add(block.begin, 0);
  }

  const Simd* simd_;
  ops::PagedAttention op_;
  Array q_;
  Pages k_;
  Pages v_;
  Array table_;
  Array lengths_;
  Array offsets_;
  std::optional<Array> sinks_;
  Array result_;
  int64_t key_heads_;
  int64_t group_;
  int64_t capacity_;
  int64_t value_pitch_;
  /// In a block.
  int64_t queries_ = 1;
  int64_t blocks_ = 1;
  int64_t splits_ = 1;
  /// By split: the result over its keys alone, and the logarithm of their softmax's sum.
  Array parts_;
  Array log_sums_;
  int64_t score_pitch_ = 0;
  Ints score_rows_;
  Ints q_rows_;
  Ints result_rows_;
  Local<float> scores_;
  Local<float> tile_;
  Local<float> shares_;
};

void plan_paged_attention(Anchor& anchor) {
  const auto heads = std::make_shared<const PagedHeads>(anchor);
  const Array& result = anchor.results[0];
  anchor.program().add_pass(heads->count(), heads->cost(),
                            [heads](const Frame& frame, int64_t item) { heads->attend(frame, item); });
  anchor.program().add_pass(result.sizes[0], result.strides[0],
                            [heads](const Frame& frame, int64_t token) { heads->merge(frame, token); });
}

}  // namespace

constinit const Kernel paged_attention_kernel = {plan_paged_attention};

}  // namespace ingot::cpu
