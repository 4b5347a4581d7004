#pragma once

#include <optional>
#include <vector>

#include "engine/runtime/cache_layout.hpp"
#include "engine/runtime/loaded_plans.hpp"
#include "plan/arena.hpp"

namespace ingot {

/// All that follows from one choice of input shapes, worked out once so that a run need evaluate nothing.
struct ShapedPlan {
  /// Which of the set's plans serves these shapes.
  size_t plan = 0;
  Bindings bindings;
  /// By buffer; 0 for those in the pool.
  Ints sizes;
  ArenaLayout arena;
  Ints input_bytes;
  /// A size that depends on data is -1, and so are that output's bytes.
  std::vector<Ints> output_shapes;
  Ints output_bytes;
  /// By input, for the caches that are updated in place. Their outputs have shapes, but no bytes.
  std::vector<std::optional<CacheLayout>> cache_layouts;
  /// Unless this is 0, the batch runs in so many slices: the last is `slices[1]`, and the others are `slices[0]`.
  int64_t slice_count = 0;
  std::vector<ShapedPlan> slices;
};

/// Throws, naming the input, if the graph cannot take these shapes.
ShapedPlan shape_plan(const Graph& graph, const PlanSet& set, std::span<const std::optional<Ints>> input_shapes);

/// For plans that update these caches in place.
void lay_out_caches(ShapedPlan& shaped, std::span<const KvCache> caches);

/// Cuts a batch into slices whose tensors stay in the device's cache, if that pays. `symbol` is `find_batch_symbol`'s.
void slice_batch(ShapedPlan& whole, const std::string& symbol, const Graph& graph, const LoadedPlans& loaded);

int64_t bytes_of(DType dtype, const Ints& shape);

}  // namespace ingot
