#include "cuda/tactics/direct_conv.hpp"

#include <cmath>
#include <numeric>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/register_tile.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

using kernels::ImageTileConfig;

constexpr int most_tile_filters = 64;
/// The loop over K is unrolled, and with many more MMAs than this it takes seconds to compile.
constexpr int most_unrolled_mmas = 600;

Plane plane_of(const Node& conv) { return {conv, conv.op.as<ops::Conv>()->window}; }

int mmas_per_fragment(const ImageTileConfig& config) {
  return config.k_steps() * config.tile_filters / (config.group_filters == 4 ? 4 : 8);
}

/// A tile has whole groups, and whole pairs of the blocks of 8 filters that trade their halves.
int filter_multiple(const ImageTileConfig& config) {
  return std::lcm(std::max(config.group_filters, 1), config.store_width == 4 ? 16 : 8);
}

bool fits(const ImageTileConfig& config, const Architecture& gpu) {
  return config.tile_filters <= most_tile_filters && config.fragments * config.tile_filters <= 128 &&
         config.fragments * mmas_per_fragment(config) <=
             most_unrolled_mmas * (config.shares_rows() ? config.x.taps : 1) &&
         config.shared_storage().bytes <= gpu.shared_bytes_per_block;
}

/// Whether the smallest tile that is ever proposed fits.
bool has_direct_kernel(const Node& node, const Architecture& gpu) {
  const auto* conv = node.op.as<ops::Conv>();
  if (conv == nullptr || conv->transposed || is_quantized_gemm(node) || !runs_on_tensor_cores(node, gpu)) return false;
  const Window& window = conv->window;
  const Dim channels = node.inputs[1].size(-1), filters = node.inputs[1].size(0);
  if (window.taps.empty() || window.taps.size() > 3 || !channels.is_constant() || !filters.is_constant()) return false;
  const auto at_most = [](const Ints& values, int64_t limit) { return std::ranges::max(values) <= limit; };
  if (channels == 0 || !channels.is_multiple_of(4) || filters == 0 || filters.constant() > 1 << 16 ||
      product(window.taps) * channels.constant() > 4096 || !at_most(window.taps, 128) || !at_most(window.strides, 16) ||
      !at_most(window.dilations, 16)) {
    return false;
  }
  ImageTileConfig config = image_tile_config(node);
  if (conv->groups > 1 &&
      ((config.group_filters != 4 && config.group_filters % 8 != 0) || !node.inputs[0].size(-1).is_multiple_of(8))) {
    return false;
  }
  config.rows = window.taps.size() > 1 ? 4 : 1;
  config.columns = 64 / config.rows;
  config.tile_filters = filter_multiple(config);
  return fits(config, gpu);
}

Dim direct_blocks(const Node& conv, const ImageTileConfig& config) {
  const Plane plane = plane_of(conv);
  return conv.inputs[0].size(0) * plane.z.output * ceil_div(plane.y.output, config.rows) *
         ceil_div(plane.x.output, config.columns) *
         ceil_div(conv.inputs[1].size(0), int64_t{config.tile_filters} * config.filter_tiles);
}

int direct_occupancy(const Architecture& gpu, const ImageTileConfig& config) {
  const int registers =
      56 + config.fragments * (config.tile_filters * 3 / 4 + 8) + (config.shares_rows() ? 4 * config.y.taps : 0);
  return std::max(occupancy(gpu, config.shared_storage().bytes, config.threads / 32, kernels::round_up(registers, 8)),
                  1);
}

std::string direct_name(const ImageTileConfig& config) {
  return text("direct conv {}x{}x{}, {} filter tiles, {} fragments", config.rows, config.columns, config.tile_filters,
              config.filter_tiles, config.fragments);
}

Program write_direct(const Job& job, ImageTileConfig config, Indices indices) {
  const Node& conv = *job.anchor;
  config.weights_are_fixed = job.is_fixed(conv.inputs[1]);
  KernelSource source(job, direct_name(config), indices);
  source.type("Element", conv.inputs[0].dtype());
  write_image_tile(source, conv, config);
  source.size("output_pitch", conv.inputs[1].size(0));
  write_outputs(source);
  write_scale(source, "scale", conv, config.store_width);
  write_bias(source, config.store_width);
  write_epilogue(source, config.store_width);
  source.instantiate("conv/direct.cuh", "DirectConv<config, Problem>", config);
  return source.finish(direct_blocks(conv, config),
                       {config.threads, config.shared_storage().bytes, direct_occupancy(job.architecture, config)});
}

double estimate_direct(const Job& job, const ImageTileConfig& config) {
  // These are a multiprocessor's cycles for one block. Its four tensor cores take 6.5 for an `mma.sync`, shared memory
  // gives 128 bytes in one, and the L2 cache 40.
  const double fragments = config.filter_tiles * kernels::round_up(config.pixels(), 64 * config.fragments) / 16.0;
  const double share =
      config.shares_rows() ? config.y.span(config.fragments) / (1.0 * config.y.taps * config.fragments) : 1;
  const double mmas = fragments * mmas_per_fragment(config) * 6.5 / 4;
  const double reads =
      fragments * config.k_steps() * (4 * config.tile_groups() * share + config.tile_filters / 4.0 / config.fragments);
  const double vectors = config.input_pixels() * kernels::ceil_div(config.input_channels(), 8);
  const double instructions = vectors / 3 + fragments * (10 + config.tile_filters);
  const double loads =
      config.operand_bytes *
      (config.input_pixels() * config.input_channels() + config.filter_tiles * config.tile_filters * config.k()) / 40.0;
  const double work = std::max(mmas, reads) + 0.3 * std::min(mmas, reads) + instructions + loads;
  const double rounds_of_loads = config.copies_input ? 0 : std::ceil(vectors / config.threads / 6);
  const double stalls = 1000 + 900 * rounds_of_loads + 600 * config.filter_tiles;
  const double busy = work + stalls / direct_occupancy(job.architecture, config);
  return wave_microseconds(job, job.likely(direct_blocks(*job.anchor, config)), microseconds_of(job, busy),
                           1 + microseconds_of(job, stalls)) +
         0.4 * memory_microseconds(job);
}

std::set<std::pair<int, int>> pixel_tiles(const Job& job, const Plane& plane) {
  if (job.anchor->types[0].rank() == 3) return {{1, 64}, {1, 128}, {1, 256}, {1, 512}};
  const int odd = plane.odd_factor(job);
  return {{4, 16}, {8, 16}, {16, 16}, {32, 16}, {8, 32}, {8, 8}, {odd, odd}, {2 * odd, 2 * odd}, {odd, 4 * odd}};
}

}  // namespace

bool needs_direct_conv(const Node& node, const Architecture& architecture) {
  if (!has_direct_kernel(node, architecture)) return false;
  const int64_t channels = node.inputs[1].size(-1).constant();
  return node.op.as<ops::Conv>()->groups > 1 ? channels < 32 : channels == 4;
}

ImageTileConfig image_tile_config(const Node& conv) {
  const Plane plane = plane_of(conv);
  const int64_t groups = conv.op.as<ops::Conv>()->groups, filters = conv.inputs[1].size(0).constant();
  return {.z = plane.z.config,
          .y = plane.y.config,
          .x = plane.x.config,
          .channels = static_cast<int>(conv.inputs[1].size(-1).constant()),
          .group_filters = groups > 1 ? static_cast<int>(filters / groups) : 0,
          .operand_bytes = bytes_of(conv.inputs[0].dtype()),
          .store_width = filters % 4 == 0 && filters > 8 ? 4 : 1};
}

void write_image_tile(KernelSource& source, const Node& conv, const ImageTileConfig& config) {
  const Value image = conv.inputs[0];
  const Plane plane = plane_of(conv);
  plane.write(source, "conv_");
  source.size("conv_channels", image.size(-1));
  source.size("filter_count", conv.inputs[1].size(0));
  source.reads("filters", view_of(conv.inputs[1]).value());
  if (config.copies_input) return source.reads("image", View::whole(image));
  ElementWriter input(source, config.input_channels() % 8 == 0 ? 8 : 4);
  const Shape shape = {image.size(0), plane.z.input, plane.y.input, plane.x.input, image.size(-1)};
  input.finish_with("conv_input", {image}, coordinate_parameters(input, shape));
}

void propose_direct_conv(const Job& job, Candidates& candidates) {
  if (job.anchor == nullptr || !has_direct_kernel(*job.anchor, job.architecture)) return;
  ImageTileConfig config = image_tile_config(*job.anchor);
  config.copies_input = job.anchor->inputs[0].as<ops::Input>() && config.operand_bytes == 2;
  const auto filters = static_cast<int>(job.anchor->inputs[1].size(0).constant());
  const bool is_thin = filters <= most_tile_filters && config.k() > config.channels;
  if (!is_thin && !needs_direct_conv(*job.anchor, job.architecture)) return;

  const int multiple = filter_multiple(config);
  for (config.tile_filters = multiple; config.tile_filters < filters + multiple; config.tile_filters += multiple) {
    if (config.tile_filters > most_tile_filters) break;
    // Each tile of groups has an input of its own.
    const int all_tiles = config.group_filters > 0 ? 1 : kernels::ceil_div(filters, config.tile_filters);
    for (const int filter_tiles : std::set{1, all_tiles}) {
      config.filter_tiles = filter_tiles;
      for (const auto& tile : pixel_tiles(job, plane_of(*job.anchor))) {
        std::tie(config.rows, config.columns) = tile;
        for (config.fragments = 1; config.fragments == 1 || 48 * config.fragments < config.pixels();
             config.fragments *= 2) {
          if (!fits(config, job.architecture)) break;
          candidates.push_back({.name = direct_name(config),
                                .microseconds = estimate_direct(job, config),
                                .write = [&job, config](Indices indices) { return write_direct(job, config, indices); },
                                .universal = true,
                                .shortlist_size = 10});
        }
      }
    }
  }
}

}  // namespace ingot::cuda
