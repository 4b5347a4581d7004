#include "cuda/tactics/conv_channelwise.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/patch.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

struct Chain {
  const Node& conv;
  Channelwise channelwise;
  Plane filter = Plane(conv, conv.op.as<ops::Conv>()->window);
  Plane window = Plane(channelwise.node, channelwise.window);
  int64_t depth = conv.inputs[0].size(-1).constant();
  int64_t channels = conv.types[0].shape.back().constant();

  int64_t depth_steps() const { return divide_up(depth, 16); }
};

/// conv_channelwise.cuh explains these.
struct ChainConfig {
  const Chain& chain;
  Patch patch;
  int rows = 0;
  int columns = 0;
  int chunk = 0;
  int most_sums = 0;
  int64_t chunks_each = 1;

  int patches() const { return rows / patch.rows * (columns / patch.columns) * (chunk / patch.width); }
  int warps() const { return std::max((patches() + 31) / 32, 4); }
  int64_t middle_pixels() const { return chain.window.y.reach(rows) * chain.window.x.reach(columns); }
  int64_t source_pixels() const {
    return chain.filter.y.reach(chain.window.y.reach(rows)) * chain.filter.x.reach(chain.window.x.reach(columns));
  }
  /// A warp takes its slabs in as few equal passes as keep `most_sums` in each thread.
  int64_t passes() const { return divide_up(divide_up(middle_pixels(), int64_t{16} * warps()), 2 * most_sums / chunk); }
  int64_t slabs() const { return divide_up(middle_pixels(), int64_t{16} * warps() * passes()); }

  int64_t shared_bytes() const {
    const int64_t depth = 16 * chain.depth_steps();
    return 2 *
           (source_pixels() * (depth + 8) + chunk * (chain.filter.taps() * depth + 8) + middle_pixels() * (chunk + 8));
  }
  int resident(const Architecture& gpu) const {
    const int64_t kept = chain.channelwise.weighted ? (chain.window.taps() + 2) * patch.width / 2 : 0;
    const int64_t registers = 36 + std::max(patch.registers(chain.channelwise), slabs() * (chunk / 2 + 5) + kept);
    return static_cast<int>(
        std::min(gpu.shared_bytes / (shared_bytes() + 1024), 512 / (divide_up(registers, 8) * 8) * 4 / warps()));
  }
  Dim blocks() const {
    return chain.conv.inputs[0].size(0) * ceil_div(chain.window.y.output, rows) *
           ceil_div(chain.window.x.output, columns) * divide_up(chain.channels, chunk * chunks_each);
  }
};

Program write_chain(const Job& job, const ChainConfig& config, Indices indices) {
  const Chain& chain = config.chain;
  KernelSource source(job, "conv_channelwise", indices);
  config.patch.write(source, chain.channelwise);
  chain.filter.write(source, "filter_");
  source.operand_type(chain.conv.types[0].dtype);
  source.constant("depth", chain.depth);
  source.constant("tile_y", config.rows);
  source.constant("tile_x", config.columns);
  source.constant("chunk", config.chunk);
  source.constant("chunks_each", config.chunks_each);
  source.constant("slabs", config.slabs());
  source.reads("filters", view_of(chain.conv.inputs[1]).value());
  write_accessor(source, "source", chain.conv.inputs[0], 8);
  write_bias(source, "filter_bias", chain.conv, 2);
  write_epilogue(source, "activate", chain.conv.result(), chain.channelwise.node.inputs[0], 2);
  write_bias_prefetch(source, "prefetch_filter_bias", chain.conv);
  return source.finish(config.blocks(), {32 * config.warps(), static_cast<int>(config.shared_bytes()),
                                         config.resident(job.architecture)});
}

/// Counts the instructions that one warp issues, and how well the other warps of its scheduler fill the gaps.
double estimate(const Job& job, const ChainConfig& config) {
  const Chain& chain = config.chain;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double threads = 32.0 * config.warps();
  const double steps = real(chain.filter.taps() * chain.depth_steps());
  const double slabs = real(config.slabs());
  const double loads = real(config.source_pixels() * 2 * chain.depth_steps()) / threads;
  const double products = steps * (0.7 * slabs * config.chunk + 12 * slabs + 0.75 * config.chunk);
  const double each_chunk = real(config.passes()) * (products + slabs * (40 + 2.2 * config.chunk)) +
                            25 * std::ceil(2 * steps * config.chunk / threads) +
                            config.patch.instructions(chain.channelwise);
  const double instructions =
      80 + loads * (view_of(chain.conv.inputs[0]) ? 35 : 60) + real(config.chunks_each) * each_chunk;
  const double stalls = 900 * std::ceil(loads / 6) + 500 * real(config.chunks_each) + 2 * instructions;

  const int64_t blocks_each = divide_up(job.likely(config.blocks()), job.architecture.multiprocessors);
  const double busy = 0.7 * real(blocks_each) * instructions * config.warps() / 4;
  const double waiting = real(divide_up(blocks_each, config.resident(job.architecture))) * stalls;
  return 1 + std::hypot(busy, waiting) / cycles_per_microsecond + 0.3 * memory_microseconds(job);
}

/// The best way to deal the chunks out to blocks.
ChainConfig deal_chunks(const Job& job, ChainConfig config) {
  const int64_t chunks = divide_up(config.chain.channels, config.chunk);
  std::pair<double, int64_t> best = {estimate(job, config), 1};
  for (config.chunks_each = 2; config.chunks_each <= chunks; ++config.chunks_each) {
    if (chunks % config.chunks_each == 0) best = std::min(best, {estimate(job, config), config.chunks_each});
  }
  config.chunks_each = best.second;
  return config;
}

bool is_small(const Window& window, int64_t most_taps) {
  const auto at_most = [](const Ints& values, int64_t limit) { return std::ranges::max(values) <= limit; };
  return window.taps.size() == 2 && at_most(window.taps, most_taps) && at_most(window.strides, 2) &&
         at_most(window.dilations, 1);
}

}  // namespace

bool chains_conv_to_channelwise(const Graph& first, const Graph& second, Value input) {
  const std::vector<const Node*> before = anchors_of(first);
  const std::vector<const Node*> after = anchors_of(second);
  if (before.size() != 1 || after.size() != 1 || bits_of(input.dtype()) != 16 || after[0]->inputs[0] != input)
    return false;
  const auto* conv = before[0]->op.as<ops::Conv>();
  const std::optional<Channelwise> channelwise = Channelwise::of(*after[0]);
  if (conv == nullptr || conv->groups != 1 || conv->transposed || before[0]->types[0] != input.type() ||
      !is_small(conv->window, 4) || !channelwise || channelwise->transposed || !is_small(channelwise->window, 5)) {
    return false;
  }
  const auto is_aligned = [](const Dim& size) { return size.is_constant() && size != 0 && size.is_multiple_of(8); };
  const Dim& depth = before[0]->inputs[0].size(-1);
  if (!is_only_operand(second, *after[0], input) || !is_aligned(depth) || !is_aligned(input.size(-1))) return false;
  // The borders of tiles are computed twice, which pays only while the convolution is cheap and its result the larger.
  const int64_t taps = product(conv->window.taps);
  return taps * depth.constant() <= (taps > 1 ? 256 : 128) && depth.constant() <= input.size(-1).constant();
}

bool chains_light_ops_to_conv(const Graph& first, const Graph& second, Value input) {
  const std::vector<const Node*> anchors = anchors_of(second);
  if (anchor_of(first) != nullptr || anchors.size() != 2) return false;
  const auto reads_input = [&](Value operand) {
    const std::optional<View> view = view_of(operand);
    return view && view->base == input;
  };
  const auto weighs_by_input = [&](const Node* anchor) {
    return anchor->inputs.size() > 1 && reads_input(anchor->inputs[1]);
  };
  return reads_input(anchors[0]->inputs[0]) && std::ranges::none_of(anchors, weighs_by_input);
}

void propose_conv_channelwise(const Job& job, Candidates& candidates) {
  const auto chain =
      std::make_shared<Chain>(Chain{*anchors_of(job.body).front(), Channelwise::of(*job.anchor).value()});
  const std::vector<Patch> patches = Patch::choices(chain->channelwise, 8);
  for (const auto& [rows, columns] : {std::pair(4, 4),
                                      {4, 7},
                                      {4, 8},
                                      {7, 7},
                                      {7, 8},
                                      {8, 8},
                                      {4, 14},
                                      {7, 14},
                                      {8, 14},
                                      {8, 16},
                                      {14, 14},
                                      {16, 16},
                                      {8, 28}}) {
    for (const int chunk : {16, 32, 48, 64}) {
      for (const Patch& patch : patches) {
        const ChainConfig shape = {*chain,  patch, rows,
                                   columns, chunk, chunk == 64 && chain->filter.taps() > 4 ? 128 : 64};
        if (rows % patch.rows != 0 || columns % patch.columns != 0 || shape.patches() < 56 || shape.warps() > 12 ||
            shape.shared_bytes() > job.architecture.shared_bytes_per_block || shape.resident(job.architecture) == 0) {
          continue;
        }
        const ChainConfig config = deal_chunks(job, shape);
        candidates.push_back({text("conv then channelwise {}x{}x{}, {} chunks, patches {}x{}x{}", rows, columns, chunk,
                                   config.chunks_each, patch.rows, patch.columns, patch.width),
                              estimate(job, config),
                              {},
                              [&job, chain, config](Indices indices) { return write_chain(job, config, indices); },
                              true});
        candidates.back().field = 8;
      }
    }
  }
}

}  // namespace ingot::cuda
