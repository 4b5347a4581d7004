#include <algorithm>

#include "graph/ops/control.hpp"
#include "graph/ops/custom.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/host.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"
#include "graph/ops/reductions.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

template <OpStruct... T>
constexpr const OpKind* kinds_of[] = {&kind_of<T>...};

}  // namespace

std::span<const OpKind* const> op_kinds() {
  using namespace ops;
  return kinds_of<Input, Constant, Weight, Sizes, Iota,                        //
                  Elementwise, Cast,                                           //
                  Reshape, Transpose, Slice, Broadcast, Concat, Pad, Gather,   //
                  Reduce, ArgReduce, Softmax, Normalize,                       //
                  MatMul, Conv, Pool, Attention, Recurrent,                    //
                  Scatter, Scan, Sort, NonMaxSuppression, Reinterpret,         //
                  PackedMatMul, GroupedMatMul, Write, PagedAttention, Sample,  //
                  Fused, Commit, Bind, If, Loop, Custom, Text, Draw>;
}

const OpKind* find_op_kind(std::string_view name) {
  const auto kinds = op_kinds();
  const auto found = std::find_if(kinds.begin(), kinds.end(), [&](const OpKind* kind) { return kind->name == name; });
  return found == kinds.end() ? nullptr : *found;
}

}  // namespace ingot
