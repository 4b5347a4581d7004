#include "engine/runtime/state_links.hpp"

#include "engine/runtime/shaped_plan.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

int64_t least_value_of(const std::string& symbol, const Graph& graph) {
  Bindings alone;
  guess(symbol, 0, graph.conditions(), alone);
  return alone.at(symbol);
}

}  // namespace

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

bool StateLinks::links_all(std::span<const KvCache> caches) const {
  return std::ranges::all_of(caches, [&](const KvCache& cache) { return input_of(cache.output) == cache.input; });
}

void StateLinks::fill_shapes(std::span<std::optional<Ints>> shapes) const {
  bool any_missing = false;
  for (const auto& [input, link] : links_) {
    if (link.shape) shapes[input] = link.shape;
    any_missing = any_missing || !shapes[input];
  }
  if (!any_missing) return;

  // A size that the other inputs do not give is one that grows, unless the model allows it no 0.
  Bindings bindings = bind_inputs(*graph_, shapes);
  for (const auto& [input, link] : links_) {
    if (shapes[input]) continue;
    const Shape& shape = graph_->inputs()[input].shape();
    for (const std::string& symbol : symbols_in(shape)) {
      if (!bindings.contains(symbol)) bindings[symbol] = least_value_of(symbol, *graph_);
    }
    shapes[input] = evaluate(shape, bindings);
  }
}

const void* StateLinks::current(size_t input, const Ints& start, const std::optional<CacheLayout>& layout,
                                Stream stream) {
  Link& link = links_.at(input);
  if (link.shape && link.layout && layout && link.layout->capacity != layout->capacity &&
      link.layout->length == layout->length) {
    link.current = link.layout->moved(link.current, layout->capacity, *device_, stream);
    link.layout->capacity = layout->capacity;
  }
  if (!link.shape || link.layout != layout) store(link, get(input, start, stream), layout, stream);
  return link.current.address();
}

std::optional<size_t> StateLinks::input_of(size_t output) const {
  const auto entry = inputs_by_output_.find(output);
  return entry == inputs_by_output_.end() ? std::nullopt : std::optional(entry->second);
}

void* StateLinks::next(size_t input, int64_t bytes) { return links_.at(input).next.reserve(*device_, bytes); }

bool StateLinks::advance(std::span<const Ints> output_shapes, Stream stream) {
  bool changed = false;
  for (auto& [input, link] : links_) {
    const Value state = graph_->inputs()[input];
    const Ints& shape = output_shapes[link.output];
    require(swaps_ || link.shape == shape,
            "the state of input {} changes its shape, which it cannot in a context whose runs are captured",
            quote(label_of(state)));
    changed = changed || link.shape != shape;
    link.shape = shape;
    if (link.layout) {
      link.layout->length = product(shape) / std::max<int64_t>(link.layout->outer * link.layout->inner, 1);
    } else if (swaps_) {
      std::swap(link.current, link.next);
    } else if (const int64_t bytes = bytes_of(state.dtype(), shape); bytes > 0) {
      device_->copy(link.current.address(), link.next.address(), bytes, CopyKind::within_device, stream);
    }
  }
  return changed;
}

void StateLinks::share_memory(SharedBlocks& blocks) const {
  for (const auto& [input, link] : links_) {
    link.current.share(blocks);
    link.next.share(blocks);
  }
}

Tensor StateLinks::get(size_t input, const Ints& start, Stream stream) const {
  const Link& link = links_.at(input);
  const DType dtype = graph_->inputs()[input].dtype();
  if (!link.shape) return {dtype, start};
  const Tensor held = link.layout ? Tensor(DType::u8, {link.layout->bytes()}) : Tensor(dtype, *link.shape);
  download(*device_, link.current.address(), held, stream);
  return link.layout ? link.layout->gathered(held, dtype, *link.shape) : held;
}

// A captured graph goes on reading the layout that it was captured with.
void StateLinks::set(size_t input, const Tensor& value, Stream stream) {
  Link& link = links_.at(input);
  store(link, value, link.shape == value.shape() ? link.layout : std::nullopt, stream);
}

void StateLinks::store(Link& link, const Tensor& value, std::optional<CacheLayout> layout, Stream stream) {
  const Tensor held = layout ? layout->spread(value) : value;
  link.shape.reset();
  link.current.upload(*device_, held, stream);
  link.shape = value.shape();
  link.layout = layout;
}

void StateLinks::require_link(size_t input) const {
  require(feeds(input), "input {} holds no state: link an output to it first",
          quote(label_of(graph_->inputs()[input])));
}

}  // namespace ingot
