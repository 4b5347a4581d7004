#include "generation/masks.hpp"

#include <algorithm>

#include "generation/probe.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::generation {
namespace {

int64_t tokens_to_probe(const Ports& ports) { return ports.takes_one_token() ? 1 : 3; }

/// One evaluation of a mask.
class MaskProbe {
 public:
  MaskProbe(const Node& attention, const Probe& probe)
      : earlier_(probe.earlier),
        fresh_(probe.fresh),
        keys_(attention.inputs[1].size(1).evaluate(probe.sizes())),
        op_(*attention.op.as<ops::Attention>()) {
    require(keys_ >= earlier_ + fresh_, "it has fewer keys than tokens");
    if (attention.inputs.size() > 3) addends_ = evaluate_mask(attention.inputs[3], probe);
    if (attention.inputs.size() > 4) kept_ = evaluate_mask(attention.inputs[4], probe);
  }

  int64_t keys_seen_last() const {
    int64_t count = 0;
    for (int64_t key = 0; key < keys_; ++key) count += sees(0, fresh_ - 1, key) ? 1 : 0;
    return count;
  }

  void require_window(int64_t window) const {
    const int64_t heads = std::max(addends_ ? addends_->shape()[1] : 1, kept_ ? kept_->shape()[1] : 1);
    for (int64_t row = 0; row < heads * fresh_; ++row) {
      for (int64_t key = 0; key < keys_; ++key) {
        const int64_t age = earlier_ + row % fresh_ - key;
        require(sees(row / fresh_, row % fresh_, key) == (age >= 0 && age < window), "its mask is not a causal one");
      }
    }
  }

 private:
  Tensor evaluate_mask(Value mask, const Probe& probe) const {
    Tensor result = probe.evaluate(mask);
    require(result.shape()[2] == 1 || result.shape()[2] == fresh_, "its mask does not suit its queries");
    require(result.shape()[3] == 1 || result.shape()[3] == keys_, "its mask does not suit its keys");
    return result;
  }

  bool sees(int64_t head, int64_t query, int64_t key) const {
    const auto element_of = [&](const Tensor& mask) {
      const Ints& shape = mask.shape();
      return mask.number((head % shape[1] * shape[2] + query % shape[2]) * shape[3] + key % shape[3]);
    };
    const double addend = addends_ ? element_of(*addends_) : 0;
    if (addend <= -op_.hiding_distance() || (op_.causal && key > query)) return false;
    require(addend == 0 && (!kept_ || element_of(*kept_) != 0),
            "its mask adds {} to a score, which does not hide its key", addend);
    return true;
  }

  int64_t earlier_;
  int64_t fresh_;
  int64_t keys_;
  ops::Attention op_;
  std::optional<Tensor> addends_;
  std::optional<Tensor> kept_;
};

}  // namespace

int64_t causal_window_of(const Node& attention, const Ports& ports, int64_t context) {
  const MaskProbe longest(attention, {&ports, context - 1});
  const int64_t window = longest.keys_seen_last();
  require(window > 0, "its mask hides every key");
  longest.require_window(window);
  // A mask that hides whole chunks looks like a window at one length, but not at the lengths next to it.
  const int64_t fresh = tokens_to_probe(ports);
  for (const int64_t earlier : {int64_t{0}, int64_t{2}, window - 1, window + 1}) {
    if (earlier + fresh <= context) MaskProbe(attention, {&ports, earlier, fresh}).require_window(window);
  }
  return window == context ? 0 : window;
}

void require_appending(const KvCache& cache, const Ports& ports, int64_t context) {
  const int64_t fresh = std::min(tokens_to_probe(ports), context);
  for (const int64_t earlier : {int64_t{0}, (context - fresh) / 2, context - fresh}) {
    const Probe probe = {&ports, earlier, fresh};
    const Tensor slots = probe.evaluate(cache.updated.input(1));
    const int64_t length = cache.after.evaluate(probe.sizes());
    for (int64_t i = 0; i < slots.count(); ++i) {
      require(slots.integer(i) == i / fresh * length + earlier + i % fresh, "its cache is not written in order");
    }
  }
}

}  // namespace ingot::generation
