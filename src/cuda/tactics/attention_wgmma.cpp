#include <algorithm>

#include "cuda/tactics/attention.hpp"
#include "cuda/tactics/tactic.hpp"
#include "cuda/tactics/tma_product.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

/// attention_wgmma.cuh explains these.
struct WgmmaAttention {
  int groups = 0;
  int tile_keys = 0;
  int stages = 0;
  int key_size = 0;
  int value_size = 0;

  /// With a single tile, the scores are gone before the results come.
  int registers() const {
    return 34 +
           (stages == 1 ? std::max(tile_keys / 2, tile_keys / 4 + value_size / 2) : tile_keys * 3 / 4 + value_size / 2);
  }
  int shared_bytes() const {
    const auto row_bytes = [](int size) { return (size + 63) / 64 * 128; };
    return groups * 64 * row_bytes(std::max(key_size, value_size)) +
           stages * tile_keys * (row_bytes(key_size) + row_bytes(value_size)) + 128;
  }
  int resident(const Architecture& gpu) const {
    return std::min(gpu.shared_bytes / (shared_bytes() + 1024), 512 / ((registers() + 7) / 8 * 8) / groups);
  }
};

Program write_wgmma_attention(const Job& job, const std::vector<TensorMapRecipe>& operands,
                              const WgmmaAttention& config) {
  KernelSource source(job, "attention_wgmma", Indices::narrow);
  write_running_softmax(source, config.tile_keys);
  source.constant("stages", config.stages);
  auto operand = operands.begin();
  for (const auto& [name, rows] :
       {std::pair("q", 64), {"k", config.tile_keys}, {"v", config.tile_keys}, {"output", 16}}) {
    source.tensor_map(name, with_box(*operand++, {64, 1, rows}));
  }
  return source.finish(attention_blocks(job, 64 * config.groups),
                       {128 * config.groups, config.shared_bytes(), config.resident(job.architecture)});
}

double estimate(const Job& job, const WgmmaAttention& config) {
  const auto steps = static_cast<double>(divide_up(job.likely(job.anchor->inputs[1].size(1)), config.tile_keys));
  const double sizes = config.key_size + config.value_size;
  const double products = config.tile_keys * sizes / 32;
  const double softmax = 100 + config.tile_keys * 4.0;
  const double loads = config.tile_keys * sizes / 20;
  const int resident_groups = config.groups * config.resident(job.architecture);
  const double step =
      std::max(config.groups * (std::max(products, softmax) + std::min(products, softmax) / resident_groups), loads);
  const double busy = steps * step + 2000.0 / config.resident(job.architecture);
  return wave_microseconds(job, job.likely(attention_blocks(job, 64 * config.groups)), busy / cycles_per_microsecond,
                           1.5 + steps * softmax / cycles_per_microsecond) +
         0.3 * memory_microseconds(job);
}

}  // namespace

void propose_attention_wgmma(const Job& job, Candidates& candidates) {
  if (job.anchor_as<ops::Attention>() == nullptr || !job.architecture.has_wgmma()) return;
  std::vector<Condition> guards;
  std::vector<TensorMapRecipe> operands;
  for (const size_t position : {0, 1, 2}) {
    const View view = job.view(position);
    if (load_width(view) < 8) return;
    operands.push_back(view_recipe(job.operand_of(view.base), view, guards));
  }
  View result = View::whole(job.anchor->result());
  result.base = job.output();
  operands.push_back(view_recipe(job.output_operand(), result, guards));

  // Tiles of equal size waste the fewest keys.
  const Values& inputs = job.anchor->inputs;
  const Dim& keys = inputs[1].size(1);
  const int64_t sixteens = std::max<int64_t>(divide_up(job.likely(keys), 16), 1);
  std::set<int> tile_sizes;
  for (const int most : {4, 8, 16})
    tile_sizes.insert(16 * static_cast<int>(divide_up(sixteens, divide_up(sixteens, most))));
  const auto padded = [&](int operand) { return static_cast<int>(round_up(inputs[operand].size(3), 16).constant()); };
  for (const int tile_keys : tile_sizes) {
    for (const int groups : {1, 2, 3, 4}) {
      const WgmmaAttention config = {groups, tile_keys, known_at_most(keys, tile_keys) ? 1 : 2, padded(0), padded(2)};
      if (config.registers() > 248 || config.resident(job.architecture) == 0) continue;
      if (groups > 1 && int64_t{64} * (groups - 1) >= job.likely(inputs[0].size(1))) continue;
      candidates.push_back(
          {text("wgmma attention {}x{}", 64 * groups, tile_keys), estimate(job, config), guards,
           [&job, operands, config](Indices) { return write_wgmma_attention(job, operands, config); }});
    }
  }
}

}  // namespace ingot::cuda
