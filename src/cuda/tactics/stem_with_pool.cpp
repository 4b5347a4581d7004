// Lists and ranks the configurations of `StemWithPool`.
#include <set>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/conv_depthwise.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

using kernels::StemConfig;

bool is_stem_with_pool(const FusedLayers& layers) {
  const Window& conv = layers.conv.op.as<ops::Conv>()->window;
  const Window& pool = layers.depthwise.window;
  return layers.conv.inputs[0].size(-1) == 4 && conv.strides == Ints{2, 2} && conv.taps[1] % 4 == 3 &&
         layers.depthwise.takes_max && pool.taps == Ints{3, 3} && pool.strides == Ints{2, 2};
}

/// Counts the columns of tiles, over all images and filters.
Dim stem_strips(const FusedLayers& layers, const StemConfig& config) {
  return layers.conv.inputs[0].size(0) * ceil_div(layers.second.x.output, config.tile_x) *
         divide_up(layers.channels, StemConfig::tile_filters);
}

Dim stem_blocks(const FusedLayers& layers, const StemConfig& config) {
  return stem_strips(layers, config) * ceil_div(layers.second.y.output, config.tile_y);
}

/// A thread holds its filters, a row of accumulators, and the maxima so far.
int stem_occupancy(const Architecture& gpu, const StemConfig& config) {
  const int registers = 56 + 4 * config.taps_y * config.steps_per_row() + config.columns() * 3 / 4;
  return occupancy(gpu, config.shared_bytes(), StemConfig::threads / 32, kernels::round_up(registers, 8));
}

std::string stem_name(const StemConfig& config) {
  return text("wgmma stem with pool {}x{}", config.tile_y, config.tile_x);
}

Program write_stem(const Job& job, const StemConfig& config, Indices indices) {
  const FusedLayers layers(job);
  KernelSource source(job, stem_name(config), indices);
  layers.write(source, 2);
  const Value image = layers.conv.inputs[0];
  ElementWriter prefetch(source, 4);
  prefetch.finish_prefetching("prefetch_conv_input", image, coordinate_parameters(prefetch, image.shape()), false);
  source.instantiate("conv/stem_with_pool.cuh", "StemWithPool<config, Problem>", config);
  return source.finish(stem_blocks(layers, config),
                       {StemConfig::threads, config.shared_bytes(), stem_occupancy(job.architecture, config)});
}

/// For one row, the tensor cores run at their peak, and a block alone also waits for its loads and its epilogue.
double estimate_stem(const Job& job, const FusedLayers& layers, const StemConfig& config) {
  constexpr double prologue_cycles = 3000, load_latency = 900;
  const int resident = stem_occupancy(job.architecture, config);
  const double mmas = config.taps_y * config.steps_per_row() * config.columns() / 2.0;
  const double row = std::max(resident * (mmas + 100), std::max(mmas, load_latency) + 5 * config.columns());
  const int64_t waves =
      divide_up(job.likely(stem_blocks(layers, config)), int64_t{job.architecture.multiprocessors} * resident);
  return 1 + microseconds_of(job, static_cast<double>(waves) * (prologue_cycles + (2 * config.tile_y + 1) * row));
}

/// Gives the size of the fewest equal pieces of at most `most`.
int equal_piece(int64_t size, int64_t most) { return static_cast<int>(divide_up(size, divide_up(size, most))); }

}  // namespace

void propose_stem_with_pool(const Job& job, Candidates& candidates) {
  // With more, a row of the input would have more chunks than the block has threads.
  constexpr int widest = 62;
  const FusedLayers layers(job);
  if (!job.architecture.features().wgmma || !is_stem_with_pool(layers)) return;
  const Ints& taps = layers.conv.op.as<ops::Conv>()->window.taps;
  const auto likely = [&](const Dim& size) { return std::max<int64_t>(job.likely(size), 1); };
  const int64_t height = likely(layers.second.y.output), width = likely(layers.second.x.output);
  StemConfig config = {.taps_y = static_cast<int>(taps[0]),
                       .taps_x = static_cast<int>(taps[1]),
                       .weights_are_fixed = are_weights_fixed(job)};
  for (const int tile_x : std::set{equal_piece(width, widest), equal_piece(width, widest / 2)}) {
    config.tile_x = tile_x;
    // The strips are cut into as many tiles as fill the GPU once or twice.
    const int64_t slots = int64_t{job.architecture.multiprocessors} * stem_occupancy(job.architecture, config);
    const auto height_for = [&](int waves) {
      return divide_up(height, std::clamp<int64_t>(waves * slots / likely(stem_strips(layers, config)), 1, height));
    };
    for (const int64_t tile_y : std::set{height_for(1), height_for(2)}) {
      config.tile_y = static_cast<int>(tile_y);
      candidates.push_back({.name = stem_name(config),
                            .microseconds = estimate_stem(job, layers, config),
                            .write = [&job, config](Indices indices) { return write_stem(job, config, indices); },
                            .universal = true});
    }
  }
}

}  // namespace ingot::cuda
