#include "graph/ops/decoding.hpp"

#include "graph/ops/checks.hpp"

namespace ingot::ops {
namespace {

void require_i32(const Type& type, int rank, std::string_view what) {
  require(type.dtype == DType::i32 && type.rank() == rank, "{} must be i32 of rank {}, not {}", what, rank, type);
}

}  // namespace

Types Write::infer(const Operands& in) const {  // NOLINT(readability-convert-member-functions-to-static)
  in.require_count(3, 3);
  require(in[0].rank() >= 1, "cannot write rows into {}", in[0]);
  require_i32(in[1], 1, "the slots");
  require_same_dtype(in[0], in[2]);
  Shape rows = in[0].shape;
  rows[0] = in[1].shape[0];
  require_shape(in, in[2], rows, "the rows to write");
  return {in[0]};
}

Types Commit::infer(const Operands& in) const {  // NOLINT(readability-convert-member-functions-to-static)
  require(in.size() % 2 == 0, "each state needs its next value, but there are {} inputs", in.size());
  for (size_t i = 0; i < in.size(); i += 2) {
    require(in[i] == in[i + 1], "a state of {} cannot become {}", in[i], in[i + 1]);
  }
  return {{DType::u8, {0}}};
}

Types PagedAttention::infer(const Operands& in) const {
  in.require_count(6, 7);
  require(softcap >= 0 && window >= 0, "the soft cap {} and the window {} must not be negative", softcap, window);
  require_sizes(in, {most_queries});
  require_float(in[0]);
  require_rank(in[0], 3, "the queries");
  for (const size_t position : {1, 2}) {
    require_same_dtype(in[0], in[position]);
    require_rank(in[position], 4, "the keys or values");
  }
  const Shape& q = in[0].shape;
  const Shape& k = in[1].shape;
  const Dim& value_size = in[2].shape[3];
  require_shape(in, in[1], {k[0], k[1], k[2], q[2]}, "the keys");
  require_shape(in, in[2], {k[0], k[1], k[2], value_size}, "the values");
  in.require_equal(floor_mod(q[1], k[2]), 0, "the key heads must divide the query heads");

  require_i32(in[3], 2, "the page table");
  require_i32(in[4], 1, "the lengths");
  require_i32(in[5], 1, "the query offsets");
  require_shape(in, in[4], {in[3].shape[0]}, "the lengths");
  require_shape(in, in[5], {in[3].shape[0] + 1}, "the query offsets");
  if (in.size() > 6) {
    require_float(in[6]);
    require_shape(in, in[6], {q[1]}, "the sinks");
  }
  return {{in[0].dtype, {q[0], q[1], value_size}}};
}

Types Sample::infer(const Operands& in) const {  // NOLINT(readability-convert-member-functions-to-static)
  in.require_count(2, 2);
  require_float(in[0]);
  require_rank(in[0], 2, "the logits");
  in.require_at_most(1, in[0].shape[1], "there must be a token to draw");
  require(in[1].dtype == DType::f32, "the settings must be f32, not {}", in[1]);
  require_shape(in, in[1], {in[0].shape[0], int64_t{setting_count}}, "the settings");
  return {{DType::i32, {in[0].shape[0]}}};
}

}  // namespace ingot::ops
