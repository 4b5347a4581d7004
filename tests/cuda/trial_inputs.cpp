#include "cuda/trial_inputs.hpp"

#include <cmath>

#include "cuda/closeness.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/packed.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

/// The task's inputs, by their places among the anchor's operands.
struct AnchorInputs {
  const Node& anchor;
  std::vector<Tensor>& inputs;

  const Tensor& operator[](size_t operand) const { return input_behind(anchor.inputs[operand], inputs); }
};

void fill(const Tensor& tensor, const std::function<int64_t(int64_t)>& element) {
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, static_cast<double>(element(i)));
}

/// The first sequence has most of the tokens and fills its pages. The others have one token, and the last token is in
/// no sequence.
void fill_sequences(const AnchorInputs& in) {
  const int64_t pages = in[1].shape()[0];
  const int64_t capacity = in[1].shape()[1] * in[3].shape()[1];
  const int64_t first_queries = in[0].shape()[0] - in[4].count();
  fill(in[3], [&](int64_t i) { return i * 7 % pages; });
  fill(in[4], [&](int64_t i) { return capacity / (1 + 5 * i * i); });
  fill(in[5], [&](int64_t i) { return i == 0 ? 0 : first_queries + i - 1; });
}

/// The first item has windows and the second padding, and the last queries of both see nothing. The third's ranges say
/// nothing in its first rows.
void fill_key_ranges(const Tensor& mask, const Tensor& ranges) {
  const int64_t queries = mask.shape()[2];
  const int64_t keys = mask.shape()[3];
  for (int64_t row = 0; row < ranges.count() / 2; ++row) {
    const int64_t item = row / queries;
    const int64_t query = row % queries;
    const bool says_nothing = item == 2 && query < 50;
    const int64_t end = query + 9 > queries && queries > 1 ? 0 : item == 1 ? keys - 77 : std::min(query + 31, keys);
    const int64_t first = item == 1 ? std::min<int64_t>(end, 5) : std::max<int64_t>(end - 60, 0);
    ranges.set_number(2 * row, static_cast<double>(first));
    ranges.set_number(2 * row + 1, says_nothing ? -1 : static_cast<double>(end));
    for (int64_t key = 0; key < keys && !says_nothing; ++key)
      mask.set_number(row * keys + key, key >= first && key < end ? 0 : -INFINITY);
  }
}

/// The rows take every mix of top-k and top-p.
void fill_settings(const Tensor& settings) {
  for (int64_t row = 0; row < settings.shape()[0]; ++row) {
    const auto at = static_cast<double>(row);
    const std::array<double, 4> own = {0.5 + at / 4, row % 2 == 0 ? 0 : 10 * at, row % 3 == 0 ? 1 : 0.9 / at,
                                       0.93 - 0.17 * at};
    for (int64_t i = 0; i < 4; ++i) settings.set_number(4 * row + i, own[i]);
  }
}

/// All but two of the codes of E4M3 are numbers.
void avoid_nan_codes(const Tensor& codes) {
  fill(codes, [&](int64_t i) { return static_cast<int64_t>(codes.number(i)) & 0xbf; });
}

}  // namespace

const Tensor& input_behind(Value value, const std::vector<Tensor>& inputs) {
  while (!value.node->inputs.empty()) value = value.input(0);
  const Values& body_inputs = value.node->graph->inputs();
  return inputs[std::ranges::find(body_inputs, value) - body_inputs.begin()];
}

std::vector<Tensor> trial_inputs(const Task& task) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  for (const Type& type : task.inputs) inputs.push_back(random_tensor(type, random));
  const Node* anchor = anchor_of(*task.op.as<ops::Fused>()->body);
  if (anchor == nullptr) return inputs;
  const AnchorInputs in = {*anchor, inputs};
  const WeightFormat* format = weight_format_of(anchor->op);
  if (anchor->op.as<ops::Write>()) fill(in[1], [](int64_t i) { return 5 * i - 1; });
  if (const auto* op = anchor->op.as<ops::Attention>(); op && op->has_key_ranges) fill_key_ranges(in[3], in[4]);
  if (anchor->op.as<ops::Sample>()) fill_settings(in[1]);
  if (anchor->op.as<ops::PagedAttention>()) fill_sequences(in);
  if (anchor->op.as<ops::GroupedMatMul>()) fill(in[1], [&](int64_t i) { return i % in[2].shape()[0]; });
  if (format != nullptr && format->encoding == Encoding::fp8) avoid_nan_codes(in[1]);
  return inputs;
}

}  // namespace ingot::cuda
