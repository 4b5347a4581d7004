#include "generation/masks.hpp"

#include <algorithm>
#include <map>

#include "graph/ops/matrix.hpp"
#include "graph/ops/sources.hpp"
#include "reference/reference.hpp"

namespace ingot::generation {
namespace {

/// A score to which this or less is added gets no weight.
constexpr double hiding_addend = -1e4;
constexpr int64_t most_mask_elements = int64_t{1} << 26;

/// By id: `value`'s node and all that it follows from.
std::map<int, const Node*> ancestors_of(Value value) {
  std::map<int, const Node*> found;
  for (Values pending = {value}; !pending.empty();) {
    const Node* next = pending.back().node;
    pending.pop_back();
    if (found.emplace(next->id, next).second) pending.insert(pending.end(), next->inputs.begin(), next->inputs.end());
  }
  return found;
}

/// One evaluation of a mask, for a sequence that has no padding.
class MaskProbe {
 public:
  MaskProbe(const Node& attention, const Ports& ports, int64_t earlier, int64_t fresh)
      : earlier_(earlier), fresh_(fresh), is_causal_(attention.op.as<ops::Attention>()->causal) {
    if (attention.inputs.size() > 3) addends_ = evaluate_mask(attention.inputs[3], ports);
    if (attention.inputs.size() > 4) kept_ = evaluate_mask(attention.inputs[4], ports);
  }

  int64_t keys_seen_last() const {
    int64_t count = 0;
    for (int64_t key = 0; key < earlier_ + fresh_; ++key) count += sees(0, fresh_ - 1, key) ? 1 : 0;
    return count;
  }

  void require_window(int64_t window) const {
    const int64_t heads = std::max(addends_ ? addends_->shape()[1] : 1, kept_ ? kept_->shape()[1] : 1);
    for (int64_t row = 0; row < heads * fresh_; ++row) {
      for (int64_t key = 0; key < earlier_ + fresh_; ++key) {
        const int64_t age = earlier_ + row % fresh_ - key;
        require(sees(row / fresh_, row % fresh_, key) == (age >= 0 && age < window), "its mask is not a causal one");
      }
    }
  }

 private:
  Tensor evaluate_mask(Value mask, const Ports& ports) const {
    Bindings bindings = ports.sizes_for(earlier_, fresh_);
    std::map<int, std::vector<Tensor>> results;
    for (const auto& [id, node] : ancestors_of(mask)) {
      if (node->op.as<ops::Input>()) {
        const Ports::Input& input = *std::ranges::find(ports.inputs, node->result(), &Ports::Input::value);
        require(input.kind != Ports::Kind::tokens && input.kind != Ports::Kind::state, "its mask depends on data");
        results[id] = {Ports::fill(input, earlier_, std::vector<int32_t>(fresh_))};
        continue;
      }
      require(node->op.role() != Role::control && node->types[0].count().evaluate(bindings) <= most_mask_elements,
              "its mask is too costly to evaluate");
      std::vector<Tensor> inputs;
      for (const Value input : node->inputs) inputs.push_back(results.at(input.node->id)[input.index]);
      results[id] = reference::evaluate(node->op, inputs, bindings);
    }
    const Tensor& result = results.at(mask.node->id)[mask.index];
    require(result.shape()[2] == 1 || result.shape()[2] == fresh_, "its mask does not suit its queries");
    require(result.shape()[3] == 1 || result.shape()[3] == earlier_ + fresh_, "its mask does not suit its keys");
    return result;
  }

  bool sees(int64_t head, int64_t query, int64_t key) const {
    const auto element_of = [&](const Tensor& mask) {
      const Ints& shape = mask.shape();
      return mask.number((head % shape[1] * shape[2] + query % shape[2]) * shape[3] + key % shape[3]);
    };
    const double addend = addends_ ? element_of(*addends_) : 0;
    if (addend <= hiding_addend || (is_causal_ && key > query)) return false;
    require(addend == 0 && (!kept_ || element_of(*kept_) != 0), "its mask changes the scores that it does not hide");
    return true;
  }

  int64_t earlier_;
  int64_t fresh_;
  bool is_causal_;
  std::optional<Tensor> addends_;
  std::optional<Tensor> kept_;
};

}  // namespace

int64_t causal_window_of(const Node& attention, const Ports& ports, int64_t context) {
  const MaskProbe longest(attention, ports, context - 1, 1);
  const int64_t window = longest.keys_seen_last();
  require(window > 0, "its mask hides every key");
  longest.require_window(window);
  // A mask that hides whole chunks looks like a window at one length, but not at the lengths next to it.
  const int64_t fresh = ports.find(Ports::Kind::tokens).size(1) == 1 ? 1 : 3;
  for (const int64_t earlier : {int64_t{0}, int64_t{2}, window - 1, window + 1}) {
    if (earlier + fresh <= context) MaskProbe(attention, ports, earlier, fresh).require_window(window);
  }
  return window == context ? 0 : window;
}

}  // namespace ingot::generation
