#include "onnx/strings.hpp"

#include <algorithm>

#include "onnx/scope.hpp"

namespace ingot::onnx {
namespace {

/// Their first results are strings, as all of Split's are.
constexpr std::string_view string_movers[] = {
    "CenterCropPad", "Compress", "Concat",          "DepthToSpace", "Expand",
    "Flatten",       "Gather",   "GatherElements",  "GatherND",     "OneHot",
    "Pad",           "Reshape",  "ReverseSequence", "Scatter",      "ScatterElements",
    "ScatterND",     "Slice",    "SpaceToDepth",    "Split",        "Squeeze",
    "TensorScatter", "Tile",     "Transpose",       "Trilu",        "Unique",
    "Unsqueeze",     "Where"};
constexpr std::string_view string_readers[] = {"Equal", "NonZero", "Shape", "Size"};

bool moves_strings(const Operator& row) { return std::ranges::count(string_movers, row.type) > 0; }

}  // namespace

Shape shape_without_bytes(Value strings) {
  require(holds_strings(strings) && strings.type().is_tensor() && strings.rank() >= 1,
          "expected a tensor of strings, with a last axis for their bytes, but found {}", strings.type());
  return sizes_between(strings, 0, strings.rank() - 1);
}

Values add_text(Call& in, ops::Text op, const Values& inputs) {
  if (op.work == TextWork::split || op.work == TextWork::lower || op.work == TextWork::upper) {
    op.fresh = {in.scope().session().knowledge.fresh_size()};
  }
  return in.graph().add(op, inputs).results();
}

StringCodes::StringCodes(Call& in, const Values& strings) {
  Values rows = {constant(in.graph(), Tensor(DType::string, {1, 1}))};
  Dim width = 1;
  for (const Value some : strings) {
    const Dim count = product(shape_without_bytes(some));
    rows.push_back(reshape(some, {count, some.size(-1)}));
    width = max(width, some.size(-1));
  }
  for (Value& row : rows) row = with_shape(pad(row, {0, 0}, {0, width - row.size(1)}), {row.size(0), width});

  const Values ranked = add_text(in, {TextWork::rank}, {concat(rows, 0)});
  sorted = ranked[1];
  Dim start = 1;
  for (const Value some : strings) {
    const Shape shape = shape_without_bytes(some);
    codes.push_back(reshape(slice(ranked[0], 0, start, product(shape)), shape));
    start += product(shape);
  }
}

bool needs_string_codes(const Operator& row, Call& in) {
  return std::ranges::any_of(in.inputs(), holds_strings) &&
         (moves_strings(row) || std::ranges::count(string_readers, row.type) > 0);
}

Values import_through_codes(const Operator& row, Call& in) {
  require(!in.has("reduction") || in.word("reduction") == "none", "strings cannot be reduced");
  Values strings = in.inputs();
  std::erase_if(strings, std::not_fn(holds_strings));
  const StringCodes coded(in, strings);

  Values inputs = in.inputs();
  auto code = coded.codes.begin();
  for (Value& input : inputs) {
    if (holds_strings(input)) input = *code++;
  }
  Call on_codes = in.with_inputs(inputs);
  Values results = row.importer(on_codes);
  const size_t moved = row.type == "Split" ? results.size() : moves_strings(row) ? 1 : 0;
  for (Value& result : std::span(results).first(moved)) result = coded.decode(result);
  return results;
}

}  // namespace ingot::onnx
