#include "cuda/tactics/conv_depthwise.hpp"

#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/tactic.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

using kernels::TiledDepthwiseConfig;

Dim fused_blocks(const FusedLayers& layers, const TiledDepthwiseConfig& tile) {
  return layers.conv.inputs[0].size(0) * ceil_div(layers.second.y.output, tile.tile_y) *
         ceil_div(layers.second.x.output, tile.tile_x) *
         divide_up(layers.channels, int64_t{tile.conv.tile_filters} * tile.conv.filter_tiles);
}

int busy_threads(const TiledDepthwiseConfig& config) {
  const kernels::ImageTileConfig& conv = config.conv;
  return config.tile_y / config.thread_y * (config.tile_x / config.thread_x) * (conv.tile_filters / config.width);
}

/// Counts the passes in which a warp takes its fragments of the intermediate, so that its accumulators fit.
int passes_of(const TiledDepthwiseConfig& config) {
  const int most_accumulators = config.conv.tile_filters == 64 && config.conv.k_steps() > 8 ? 128 : 64;
  const int fragments = kernels::ceil_div(config.conv.pixels(), config.threads / 2);
  return kernels::ceil_div(fragments, 2 * most_accumulators / config.conv.tile_filters);
}

int occupancy_of(const Architecture& gpu, const TiledDepthwiseConfig& config) {
  const int kept = config.has_weights ? (config.taps() + 2) * config.width / 2 : 0;
  const int registers =
      36 + std::max(registers_of(config), config.conv.fragments * (config.conv.tile_filters / 2 + 5) + kept);
  return occupancy(gpu, config.shared_storage().bytes, config.threads / 32, kernels::round_up(registers, 8));
}

std::string fused_name(const TiledDepthwiseConfig& config) {
  const kernels::ImageTileConfig& conv = config.conv;
  return text("conv and depthwise {}x{}x{}, {} groups, {}x{}x{} per thread", config.tile_y, config.tile_x,
              conv.tile_filters, conv.filter_tiles, config.thread_y, config.thread_x, config.width);
}

Program write_fused_layers(const Job& job, const FusedLayers& layers, const TiledDepthwiseConfig& config,
                           Indices indices) {
  KernelSource source(job, fused_name(config), indices);
  layers.write(source, config.width);
  source.instantiate("conv/conv_depthwise.cuh", "ConvDepthwise<config, Problem>", config);
  return source.finish(fused_blocks(layers, config),
                       {config.threads, config.shared_storage().bytes, occupancy_of(job.architecture, config)});
}

/// Counts the instructions that one warp issues, and the cycles that it stalls while the scheduler's other warps fill
/// in.
double estimate_fused_layers(const Job& job, const FusedLayers& layers, const TiledDepthwiseConfig& config) {
  const double threads = config.threads, k_steps = config.conv.k_steps();
  const double fragments = config.conv.fragments, channels = config.conv.tile_filters,
               groups = config.conv.filter_tiles;
  const double loads = config.conv.input_pixels() * kernels::ceil_div(config.conv.channels, 8) / threads;
  const double mmas = k_steps * (0.7 * fragments * channels + 12 * fragments + 0.75 * channels);
  const double each_group = passes_of(config) * (mmas + fragments * (40 + 2.2 * channels)) +
                            25 * std::ceil(2 * k_steps * channels / threads) + instructions_of(config);
  const double instructions = 80 + loads * (view_of(layers.conv.inputs[0]) ? 35 : 40) + groups * each_group;
  const double stalls = 900 * std::ceil(loads / 6) + 500 * groups + 2 * instructions;

  const int64_t waves = divide_up(job.likely(fused_blocks(layers, config)), job.architecture.multiprocessors);
  const double busy = 0.7 * static_cast<double>(waves) * instructions * threads / 128;
  const double waiting = static_cast<double>(divide_up(waves, occupancy_of(job.architecture, config))) * stalls;
  return 1 + microseconds_of(job, std::hypot(busy, waiting)) + 0.3 * memory_microseconds(job);
}

/// Chooses how many groups of channels a block takes.
TiledDepthwiseConfig with_best_groups(const Job& job, const FusedLayers& layers, TiledDepthwiseConfig config) {
  const int64_t all_groups = divide_up(layers.channels, config.conv.tile_filters);
  std::pair<double, int> best = {estimate_fused_layers(job, layers, config), 1};
  for (config.conv.filter_tiles = 2; config.conv.filter_tiles <= all_groups; ++config.conv.filter_tiles) {
    if (all_groups % config.conv.filter_tiles == 0)
      best = std::min(best, {estimate_fused_layers(job, layers, config), config.conv.filter_tiles});
  }
  config.conv.filter_tiles = best.second;
  return config;
}

/// Gives the block its threads and fragments, and returns whether they are well used and fit.
bool complete(const Architecture& gpu, TiledDepthwiseConfig& config) {
  if (config.tile_y % config.thread_y != 0 || config.tile_x % config.thread_x != 0) return false;
  config.conv.threads = config.threads = std::max(kernels::round_up(busy_threads(config), 32), 128);
  config.conv.fragments = kernels::ceil_div(config.conv.pixels(), config.threads / 2 * passes_of(config));
  return busy_threads(config) >= 56 && config.threads <= 384 &&
         config.shared_storage().bytes <= gpu.shared_bytes_per_block && occupancy_of(gpu, config) > 0;
}

bool is_small(const Window& window, int64_t most_taps) {
  const auto at_most = [](const Ints& values, int64_t limit) { return std::ranges::max(values) <= limit; };
  return window.taps.size() == 2 && at_most(window.taps, most_taps) && at_most(window.strides, 2) &&
         at_most(window.dilations, 1);
}

}  // namespace

FusedLayers::FusedLayers(const Job& job)
    : conv(*anchors_of(job.body).front()), depthwise(DepthwiseProblem::of(*job.anchor).value()) {}

void FusedLayers::write(KernelSource& source, int width) const {
  depthwise.write(source, width);
  second.write(source, "");
  write_image_tile(source, conv, image_tile_config(conv));
  write_bias(source, "conv_bias", conv, 2);
  write_epilogue(source, "conv_finish", conv, {depthwise.node.inputs[0]}, 2);
}

bool chains_conv_to_depthwise(const Graph& first, const Graph& second, Value input) {
  const std::vector<const Node*> before = anchors_of(first);
  const std::vector<const Node*> after = anchors_of(second);
  if (before.size() != 1 || after.size() != 1 || bits_of(input.dtype()) != 16 || after[0]->inputs[0] != input)
    return false;
  const auto* conv = before[0]->op.as<ops::Conv>();
  const std::optional<DepthwiseProblem> depthwise = DepthwiseProblem::of(*after[0]);
  if (conv == nullptr || conv->groups != 1 || conv->transposed || before[0]->types[0] != input.type() ||
      !is_small(conv->window, 7) || !depthwise || depthwise->transposed || !is_small(depthwise->window, 5)) {
    return false;
  }
  const auto is_aligned = [](const Dim& size) { return size.is_constant() && size != 0 && size.is_multiple_of(8); };
  const Dim& channels = before[0]->inputs[0].size(-1);
  if (!is_only_operand(second, *after[0], input) || (channels != 4 && !is_aligned(channels)) ||
      !is_aligned(input.size(-1)))
    return false;
  // The borders of tiles are computed twice, which pays only while the convolution is cheap and its result the larger.
  const int64_t taps = product(conv->window.taps);
  return taps * channels.constant() <= (taps > 1 ? 256 : 128) && channels.constant() <= input.size(-1).constant();
}

bool chains_pointwise_ops_to_conv(const Graph& first, const Graph& second, Value input) {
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

void propose_conv_depthwise(const Job& job, Candidates& candidates) {
  const auto layers = std::make_shared<FusedLayers>(job);
  const std::vector<TiledDepthwiseConfig> thread_tiles = register_tiles(job, layers->depthwise, 8);
  const int odd = layers->second.odd_factor(job);
  const std::set<std::pair<int, int>> block_tiles = {
      {4, 4},   {4, 8},       {8, 8},         {8, 16},      {16, 16},           {4, odd},    {odd, odd},
      {odd, 8}, {4, 2 * odd}, {odd, 2 * odd}, {8, 2 * odd}, {2 * odd, 2 * odd}, {8, 4 * odd}};
  for (const auto& [tile_y, tile_x] : block_tiles) {
    for (const int tile_channels : {16, 32, 48, 64}) {
      for (TiledDepthwiseConfig config : thread_tiles) {
        config.tile_y = tile_y;
        config.tile_x = tile_x;
        config.conv = image_tile_config(layers->conv);
        config.conv.rows = config.y.span(tile_y);
        config.conv.columns = config.x.span(tile_x);
        config.conv.tile_filters = tile_channels;
        if (!complete(job.architecture, config)) continue;
        config = with_best_groups(job, *layers, config);
        candidates.push_back(
            {.name = fused_name(config),
             .microseconds = estimate_fused_layers(job, *layers, config),
             .write = [&job, layers,
                       config](Indices indices) { return write_fused_layers(job, *layers, config, indices); },
             .universal = true,
             .shortlist_size = 8});
      }
    }
  }
}

}  // namespace ingot::cuda
