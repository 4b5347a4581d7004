#pragma once

#include <map>
#include <optional>
#include <span>

#include "engine/runtime/cache_layout.hpp"

namespace ingot {

/// The outputs that feed inputs of the next run. Each has two buffers on the device: a run reads one and writes the
/// other, and then they swap. A cache that the plans update in place has only the first.
class StateLinks {
 public:
  /// Both outlive this.
  StateLinks(const Graph& graph, Device& device) : graph_(&graph), device_(&device) {}

  void link(size_t output, size_t input);
  void reset(Stream stream);
  bool empty() const { return links_.empty(); }
  bool feeds(size_t input) const { return links_.contains(input); }
  bool links_all(std::span<const KvCache> caches) const;

  /// Gives each linked input the shape of its state, or the one that it starts with.
  void fill_shapes(std::span<std::optional<Ints>> shapes) const;

  /// The state of an input, in this layout or else dense. One that has not started becomes zeros of the shape `start`.
  const void* current(size_t input, const Ints& start, const std::optional<CacheLayout>& layout, Stream stream);
  /// The input that an output feeds, if any.
  std::optional<size_t> input_of(size_t output) const;
  /// Where a run writes the next state.
  void* next(size_t input, int64_t bytes);
  /// Ends a run that succeeded. Returns whether any state's shape changed.
  bool advance(std::span<const Ints> output_shapes, Stream stream);
  /// For a captured run, whose graph knows the buffers by address. From now on the next state is copied over the
  /// current.
  void stop_swapping() { swaps_ = false; }
  void share_memory(SharedBlocks& blocks) const;

  /// Zeros of the shape `start` if the state has not started.
  Tensor get(size_t input, const Ints& start, Stream stream) const;
  void set(size_t input, const Tensor& value, Stream stream);
  void require_link(size_t input) const;

 private:
  struct Link {
    size_t output = 0;
    /// None until the state starts.
    std::optional<Ints> shape;
    /// None if the state is dense.
    std::optional<CacheLayout> layout;
    DeviceMemory current;
    DeviceMemory next;
  };

  void store(Link& link, const Tensor& value, std::optional<CacheLayout> layout, Stream stream);

  const Graph* graph_;
  Device* device_;
  bool swaps_ = true;
  /// By input.
  std::map<size_t, Link> links_;
  std::map<size_t, size_t> inputs_by_output_;
};

}  // namespace ingot
