#include "cpu/tiling.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t elements_of_tile = 1 << 19;
/// Bounds the search, and what is computed again in the loop though another node reads it too.
constexpr size_t most_tiled_nodes = 512;

bool gathers_rows(const Node& node) {
  const auto* gather = node.op.as<ops::Gather>();
  return gather != nullptr && gather->axis == 0 && node.inputs[1].rank() > 0;
}

/// Whether rows of the node's result need only the same rows of its input number `position`.
bool follows_rows(const Node& node, size_t position) {
  const Value input = node.inputs[position];
  if (gathers_rows(node)) return position == 1;
  return input.rank() > 0 && input.size(0) == node.result().size(0);
}

/// Whether a tile of the value can be computed from tiles of its inputs.
bool can_tile(Value value) {
  const Node& node = *value.node;
  if (node.op.as<ops::Reshape>()) return follows_rows(node, 0);
  // A free size that is stretched may be 1 in one run, and all the rows in the next.
  if (node.op.as<ops::Broadcast>())
    return node.inputs[0].rank() == 0 || node.inputs[0].size(0) == 1 || follows_rows(node, 0);
  return node.op.role() == Role::elementwise || gathers_rows(node);
}

/// The nodes that are computed a tile at a time, by id.
using Tiled = std::map<int, const Node*>;

/// `reduced` and the injective ops before it, as far as they have more than one element for each row.
Tiled tiled_nodes(Value reduced) {
  Tiled tiled;
  for (Values pending = {reduced}; !pending.empty() && tiled.size() < most_tiled_nodes;) {
    const Value value = pending.back();
    pending.pop_back();
    const bool is_small = value.type().count() == value.size(0);
    if (is_small || !can_tile(value) || !tiled.emplace(value.node->id, value.node).second) continue;
    for (size_t i = 0; i < value.node->inputs.size(); ++i) {
      if (follows_rows(*value.node, i)) pending.push_back(value.input(i));
    }
  }
  return tiled;
}

/// The body of the loop, which appends a tile of the result to the one value that it carries.
class TileBody {
 public:
  TileBody(const Node& reduction, const Tiled& tiled, const Dim& rows_of_tile, const Dim& trip, const Type& carried) {
    body_->set_origins(reduction.origins);
    body_->add(ops::Bind{{trip}}, {body_->add_input("trip", {DType::i64, {}})});
    body_->add_input("carried", carried);
    start_ = trip * rows_of_tile;
    rows_ = max(min(rows_of_tile, reduction.result().size(0) - start_), 0);
    for (const auto& [id, node] : tiled) tiles_[node->result()] = tile_of(*node);
    body_->add_output("going", scalar(*body_, DType::boolean, 1));
    body_->add_output("rows", tile_of(reduction));
  }

  GraphPtr graph() const { return body_; }
  const Values& captured() const { return captured_; }

 private:
  Value tile_of(const Node& node) {
    body_->set_origins(node.origins);
    Values inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      if (!follows_rows(node, i)) {
        inputs.push_back(whole(input));
      } else {
        inputs.push_back(tiles_.contains(input) ? tiles_[input] : slice(whole(input), 0, start_, rows_));
      }
    }
    Shape shape = node.result().shape();
    shape[0] = rows_;
    if (node.op.as<ops::Reshape>()) return reshape(inputs[0], shape);
    return node.op.as<ops::Broadcast>() ? broadcast(inputs[0], shape) : add_op(node.op, inputs);
  }

  Value whole(Value outer) {
    if (outer.as<ops::Constant>() || outer.as<ops::Sizes>()) return body_->add(outer.node->op, {}).result();
    Value& inner = wholes_[outer];
    if (!inner) {
      inner = body_->add_input(text("captured_{}", captured_.size()), outer.type());
      captured_.push_back(outer);
    }
    return inner;
  }

  std::shared_ptr<Graph> body_ = std::make_shared<Graph>();
  Dim start_;
  Dim rows_;
  std::unordered_map<Value, Value> tiles_;
  std::unordered_map<Value, Value> wholes_;
  Values captured_;
};

Value as_loop(Value result, const Tiled& tiled) {
  Graph& graph = *result.node->graph;
  const Shape& shape = result.input(0).shape();
  const Dim rows_of_tile = max(floor_div(elements_of_tile, product(std::span(shape).subspan(1))), 1);
  const auto with_rows = [&](const Dim& rows) {
    Type type = result.type();
    type.shape[0] = rows;
    return type;
  };
  // These loops do not nest, so they can all have the same symbols.
  const Dim done = Dim::symbol("(tiled rows)");
  const TileBody body(*result.node, tiled, rows_of_tile, Dim::symbol("(tile)"), with_rows(done));

  Values inputs = {sizes(graph, {ceil_div(shape[0], rows_of_tile)}, {}), scalar(graph, DType::boolean, 1),
                   broadcast(scalar(graph, result.dtype(), 0), with_rows(0).shape)};
  inputs.insert(inputs.end(), body.captured().begin(), body.captured().end());
  const ops::Loop loop = {
      .body = body.graph(), .carried = 1, .varying = {done}, .results = {result.type()}, .appended = {0}};
  return add_op(loop, inputs);
}

}  // namespace

Value tile_reduction(Value result, const Uses& uses) {
  const auto* reduction = result.as<ops::Reduce>();
  if (reduction == nullptr || reduction->axes.empty() || reduction->axes[0] == 0) return {};
  const Value x = result.input(0);
  if (x.size(0) == 1 || uses.count(x) > 1 || uses.is_fixed(x) || known_at_most(x.type().count(), elements_of_tile))
    return {};
  const Tiled tiled = tiled_nodes(x);
  const bool gathers = std::ranges::any_of(tiled, [](const auto& entry) { return gathers_rows(*entry.second); });
  return gathers ? as_loop(result, tiled) : Value();
}

}  // namespace ingot::cpu
