#pragma once

#include "cpu/builder.hpp"
#include "cpu/quantizing_sink.hpp"
#include "graph/graph.hpp"

namespace ingot::cpu {

/// Where a kernel's sums go, seen as a dense matrix, and what happens to them on the way to the body's output.
struct Sink {
  Array result;
  int64_t width = 1;
  std::optional<Array> bias;
  std::optional<Array> addend;
  float low = -infinity;
  float high = infinity;
  /// The epilogue, if it is more than a Finish can do.
  std::optional<Loop> epilogue;
  /// Of a quantised GEMM.
  std::optional<Array> scale;
  std::optional<QuantizingSink> bytes;

  /// For the whole result.
  Finish finish(const Frame& frame) const {
    return {bias ? frame.first(*bias) : nullptr, addend ? frame.first(*addend) : nullptr, low, high};
  }

  /// A kernel calls this for each part of the result that it has finished, while the part is still in the cache.
  void complete(const Frame& frame, int64_t offset, int64_t rows, int64_t columns) const {
    if (epilogue) epilogue->run(frame, {offset / width, rows, offset % width, columns});
  }
};

/// The anchor of a Fused body at known sizes, as its kernel sees it. No input is empty.
struct Anchor {
  const Node& node;
  const Bindings& bindings;
  Builder& builder;
  std::vector<Lazy> inputs;
  /// The second input as `Kernel::pack` left it, and whether that happened at load.
  Array weights;
  bool has_fixed_weights = false;
  /// For the kernel to fill: dense, at the start of their buffers, and carried, but for a pool of whole words
  /// and a Write.
  std::vector<Array> results;

  /// The body's first output in terms of the results, and its place. Unless the kernel asks for a sink, it is stored by
  /// a pass of its own.
  Lazy output;
  Array destination;

  Program& program() const { return builder.program(); }

  /// For a kernel that applies the sink's Finish, with the bias in input 2 if there is one, and calls `complete`.
  Sink finishing_sink(int64_t width);
  /// For `add_product`, whose products each have this many `columns`.
  Sink product_sink(int64_t width, int64_t columns);
  /// For a kernel that only calls `complete`.
  Sink sink(int64_t width);
  /// For a kernel that applies the Finish but cannot call `complete`.
  Sink sink_without_epilogue(int64_t width);
};

/// Gives the memory for packed weights.
using Allocate = std::function<Array(const Ints& sizes)>;
Allocate in_scratch(Program& program);

/// How the CPU computes one kind of op whose role is `kernel`.
struct Kernel {
  void (*plan)(Anchor& anchor) = nullptr;
  /// If it has weights: lays them out for `plan`, at load if they are fixed and otherwise on each run.
  Array (*pack)(const Node& node, Builder& builder, const Lazy& weights, bool fixed,
                const Allocate& allocate) = nullptr;
  bool takes_integers = false;
};

extern const Kernel matmul_kernel;
extern const Kernel conv_kernel;
extern const Kernel pool_kernel;
extern const Kernel attention_kernel;
extern const Kernel recurrent_kernel;
extern const Kernel reduce_kernel;
extern const Kernel arg_reduce_kernel;
extern const Kernel softmax_kernel;
extern const Kernel normalize_kernel;
extern const Kernel scatter_kernel;
extern const Kernel scan_kernel;
extern const Kernel sort_kernel;
extern const Kernel nms_kernel;
extern const Kernel packed_matmul_kernel;
extern const Kernel experts_kernel;
extern const Kernel paged_attention_kernel;
extern const Kernel write_kernel;
extern const Kernel sample_kernel;

/// Null if there is none.
const Kernel* find_kernel(const Op& op);

}  // namespace ingot::cpu
