#include "passes/fusion/demand.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/view.hpp"

namespace ingot {
namespace {

constexpr int64_t typical_size = 32;

double likely_size(const Dim& size, const Bindings& hint) {
  std::set<std::string> symbols;
  size.collect_symbols(symbols);
  const bool is_known = std::ranges::all_of(symbols, [&](const std::string& name) { return hint.contains(name); });
  return static_cast<double>(is_known ? std::max<int64_t>(size.evaluate(hint), 1) : typical_size);
}

/// The same elements with the fewest axes, so that equal ways of reading look alike.
View with_merged_axes(const View& view) {
  View merged = {view.base, view.offset};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (!merged.shape.empty() && merged.strides.back() == view.strides[axis] * view.shape[axis]) {
      merged.shape.back() *= view.shape[axis];
      merged.strides.back() = view.strides[axis];
    } else {
      merged.shape.push_back(view.shape[axis]);
      merged.strides.push_back(view.strides[axis]);
    }
  }
  return merged;
}

/// The element of the operand that each element of the reader's result needs, if strides can say.
std::optional<View> view_read_by(const Node& reader, size_t operand) {
  const View whole = View::whole(reader.inputs[operand]);
  const Shape& shape = reader.types[0].shape;
  if (reader.op.role() == Role::view) return whole.then(reader.op);
  if (reader.op.role() == Role::elementwise) return whole.then(ops::Broadcast{shape});
  const auto* gather = reader.op.as<ops::Gather>();
  if (gather == nullptr || operand == 0) return std::nullopt;
  const Dim before = product(std::span(shape).first(gather->axis));
  const Dim after = product(std::span(shape).subspan(gather->axis + whole.shape.size()));
  return View{whole.base, 0, {before, whole.base.type().count(), after}, {0, 1, 0}};
}

uint64_t path_through(uint64_t path, const View& view) {
  for (const Shape& dims : {view.shape, view.strides, Shape{view.offset}}) {
    for (const Dim& dim : dims) path = hash_combine(path, dim.hash());
  }
  return path;
}

Lanes lanes_through(const View& view, int vector_width) {
  if (view.shape.empty() || !view.shape.back().is_multiple_of(vector_width)) return Lanes::scattered;
  return view.strides.back() == 1 ? Lanes::adjacent : view.strides.back() == 0 ? Lanes::shared : Lanes::scattered;
}

}  // namespace

double likely_count(Value value, const Bindings& hint) {
  double count = 1;
  for (const Dim& size : value.shape()) count *= likely_size(size, hint);
  return count;
}

Demand demand_of(const Node& anchor, size_t operand, int group, Access access) {
  Demand demand = {.group = group, .path = operand + 1, .is_in_inner_loop = access == Access::inner_loop};
  if (demand.is_in_inner_loop && anchor.op.as<ops::Attention>()) {
    const Shape& queries = anchor.inputs[0].shape();
    for (const Dim& size : {queries[0], queries[1], queries[2], anchor.inputs[1].size(1)})
      demand.repeats *= likely_size(size, {});
    demand.repeats /= likely_count(anchor.inputs[operand]);
  }
  return demand;
}

Demand passed_on(Demand demand, const Node& reader, size_t operand, int vector_width) {
  const Value input = reader.inputs[operand];
  const bool elementwise = reader.op.role() == Role::elementwise;
  if (reader.op.as<ops::Reshape>() || (elementwise && input.shape() == reader.types[0].shape)) return demand;
  if (elementwise || reader.op.as<ops::Broadcast>() || reader.op.as<ops::Gather>()) {
    demand.repeats *= likely_count(reader.result()) / likely_count(input);
  } else if (reader.op.as<ops::Slice>()) {
    demand.share *= likely_count(reader.result()) / likely_count(input);
  }

  const std::optional<View> read = view_read_by(reader, operand);
  if (!read) {
    demand.path = hash_combine(hash_combine(demand.path, reader.id), operand);
    return demand;
  }
  const View view = with_merged_axes(*read);
  demand.path = path_through(demand.path, view);
  if (demand.lanes == Lanes::adjacent && !demand.is_in_inner_loop) {
    demand.lanes = lanes_through(view, vector_width);
    if (demand.lanes == Lanes::shared) demand.repeats /= vector_width;
  }
  return demand;
}

}  // namespace ingot
