#include "engine/runtime/state_links.hpp"

#include "engine/runtime/shaped_plan.hpp"
#include "plan/shapes.hpp"

namespace ingot {

void StateLinks::link(size_t output, size_t input) {
  const auto& [label, from] = graph_->outputs()[output];
  const Value to = graph_->inputs()[input];
  const auto may_be_equal = [](const Dim& a, const Dim& b) { return a == b || !a.is_constant() || !b.is_constant(); };
  const bool fits = from.dtype() == to.dtype() && std::equal(from.shape().begin(), from.shape().end(),
                                                             to.shape().begin(), to.shape().end(), may_be_equal);
  require(fits, "output {} is {}, so it cannot feed input {}, which is {}", quote(label), from.type(),
          quote(label_of(to)), to.type());
  require(!feeds(input) && !input_of(output), "output {} or input {} already holds a state", quote(label),
          quote(label_of(to)));
  links_[input].output = output;
  inputs_by_output_[output] = input;
}

void StateLinks::reset(Stream stream) {
  for (auto& [input, link] : links_) {
    if (swaps_ || !link.shape) {
      link.shape.reset();
    } else {
      // A replay of a graph will not come by here first.
      set(input, Tensor(graph_->inputs()[input].dtype(), *link.shape), stream);
    }
  }
}

void StateLinks::fill_shapes(std::span<std::optional<Ints>> shapes) const {
  bool any_missing = false;
  for (const auto& [input, link] : links_) {
    if (link.shape) shapes[input] = link.shape;
    any_missing = any_missing || !shapes[input];
  }
  if (!any_missing) return;

  // A size that the other inputs do not give is one that grows.
  Bindings bindings = bind_inputs(*graph_, shapes);
  for (const auto& [input, link] : links_) {
    if (shapes[input]) continue;
    const Shape& shape = graph_->inputs()[input].shape();
    for (const std::string& symbol : symbols_in(shape)) bindings.emplace(symbol, 0);
    shapes[input] = evaluate(shape, bindings);
  }
}

const void* StateLinks::current(size_t input, const Ints& start, Stream stream) {
  const Link& link = links_.at(input);
  if (!link.shape) set(input, Tensor(graph_->inputs()[input].dtype(), start), stream);
  return link.current.address();
}

const void* StateLinks::peek(size_t input) const {
  const Link& link = links_.at(input);
  return link.shape ? link.current.address() : nullptr;
}

std::optional<size_t> StateLinks::input_of(size_t output) const {
  const auto entry = inputs_by_output_.find(output);
  return entry == inputs_by_output_.end() ? std::nullopt : std::optional(entry->second);
}

void* StateLinks::next(size_t input, int64_t bytes) { return links_.at(input).next.reserve(*device_, bytes); }

bool StateLinks::advance(std::span<const Ints> output_shapes, Stream stream) {
  bool changed = false;
  for (auto& [input, link] : links_) {
    if (!swaps_) {
      const Value state = graph_->inputs()[input];
      require(link.shape == output_shapes[link.output],
              "the state of input {} changes its shape, which it cannot in a context whose runs are captured",
              quote(label_of(state)));
      const int64_t bytes = bytes_of(state.dtype(), output_shapes[link.output]);
      if (bytes > 0) device_->copy(link.current.address(), link.next.address(), bytes, CopyKind::within_device, stream);
      continue;
    }
    changed = changed || link.shape != output_shapes[link.output];
    link.shape = output_shapes[link.output];
    std::swap(link.current, link.next);
  }
  return changed;
}

void StateLinks::share_memory(SharedBlocks& blocks) const {
  for (const auto& [input, link] : links_) {
    link.current.share(blocks);
    link.next.share(blocks);
  }
}

void StateLinks::set(size_t input, const Tensor& value, Stream stream) {
  Link& link = links_.at(input);
  link.shape.reset();
  link.current.upload(*device_, value, stream);
  link.shape = value.shape();
}

void StateLinks::require_link(size_t input) const {
  require(feeds(input), "input {} holds no state: link an output to it first",
          quote(label_of(graph_->inputs()[input])));
}

}  // namespace ingot
