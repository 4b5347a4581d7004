#include "cuda/tactics/attention.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

struct AttentionConfig {
  int warps = 0;
  int slabs = 0;
  int tile_keys = 0;
  /// Rounded up to 16.
  int key_size = 0;
  int value_size = 0;
  int operand_bytes = 2;

  int tile_queries() const { return 16 * slabs * warps; }
  int registers() const { return 40 + slabs * (key_size * operand_bytes / 8 + value_size / 2 + tile_keys * 3 / 4); }
  int shared_bytes() const {
    const auto pitch = [&](int size) {
      return size * operand_bytes <= 64 ? size * operand_bytes : (size * operand_bytes + 127) / 128 * 128;
    };
    return (tile_queries() * pitch(std::max(key_size, value_size)) +
            2 * tile_keys * (pitch(key_size) + pitch(value_size)));
  }
  int resident(const Architecture& gpu) const {
    return std::min(gpu.shared_bytes / (shared_bytes() + 1024),
                    512 / std::min(registers(), 255) * 4 / static_cast<int>(divide_up(warps, 4) * 4));
  }
};

Program write_attention(const Job& job, const AttentionConfig& config, Indices indices) {
  KernelSource source(job, "attention", indices);
  write_running_softmax(source, config.tile_keys);
  source.constant("slabs", config.slabs);
  int read_width = 8;
  for (const auto& [position, name] : {std::pair(0, "q"), {1, "k"}, {2, "v"}}) {
    const View view = job.view(position);
    source.reads(name, view);
    source.sizes(text("{}_stride", name), view.strides);
    read_width = std::min(read_width, load_width(view));
  }
  source.constant("read_width", read_width);
  write_output(source);
  return source.finish(attention_blocks(job, config.tile_queries()),
                       {32 * config.warps, config.shared_bytes(), config.resident(job.architecture)});
}

double estimate(const Job& job, const AttentionConfig& config) {
  const int64_t keys = job.likely(job.anchor->inputs[1].size(1));
  const auto steps = static_cast<double>(divide_up(keys, config.tile_keys));
  const double sizes = (config.key_size + config.value_size) * config.operand_bytes / 2.0;
  const double warp_cycles =
      static_cast<double>(keys) * (config.slabs * (sizes / 16 + 2.5) + sizes / 32) + steps * config.slabs * 80;
  const double loads = static_cast<double>(keys) * sizes * 2 / 40;
  const double busy = std::max(warp_cycles * config.warps / 4, loads) + 1500.0 / config.resident(job.architecture);
  return wave_microseconds(job, job.likely(attention_blocks(job, config.tile_queries())), busy / cycles_per_microsecond,
                           2 + (warp_cycles + 100 * steps) / cycles_per_microsecond) +
         0.3 * memory_microseconds(job);
}

}  // namespace

Dim attention_blocks(const Job& job, int tile_queries) {
  const Shape& q = job.anchor->inputs[0].shape();
  return q[0] * q[2] * ceil_div(q[1], tile_queries);
}

void write_running_softmax(KernelSource& source, int tile_keys) {
  const auto& op = *source.job().anchor_as<ops::Attention>();
  const Values& operands = source.job().anchor->inputs;
  source.operand_type(operands[0].dtype());
  source.constant("tile_keys", tile_keys);
  source.real("scale", op.scale);
  source.flag("causal", op.causal);
  source.flag("safe_softmax", op.safe_softmax);
  source.constant("key_size", operands[0].size(3).constant());
  source.constant("value_size", operands[2].size(3).constant());
  source.size("queries", operands[0].size(1));
  source.size("heads", operands[0].size(2));
  source.size("keys", operands[1].size(1));
  source.size("key_heads", operands[1].size(2));

  const Value result = source.job().anchor->result();
  source.flag("quantizes", source.job().output() != result);
  if (source.job().output() != result) write_quantization(source, result, source.job().output(), 2);

  const bool masked = operands.size() > 3;
  const bool has_keep = operands.size() > 4;
  const int mask_width = masked ? common_width({operands[3].size(3), operands.back().size(3)}, 2) : 1;
  source.flag("has_keep", has_keep);
  if (has_keep) write_accessor(source, "keep", operands[4], mask_width);
  source.flag("masked", masked);
  source.constant("mask_width", mask_width);
  if (masked) {
    write_accessor(source, "mask", operands[3], mask_width);
    ElementWriter prefetch(source, 1);
    prefetch.finish_prefetching("prefetch_mask", operands[3], coordinate_parameters(prefetch, operands[3].shape()),
                                false);
  }
}

bool has_attention_kernel(const Node& attention, const Architecture& architecture) {
  const auto fits = [&](const Dim& size) {
    return size.is_constant() && size.constant() >= 1 && size.constant() * bytes_of(attention.types[0].dtype) <= 512;
  };
  return architecture.multiplies(attention.types[0].dtype) && attention.op.as<ops::Attention>()->scale > 0 &&
         fits(attention.inputs[0].size(3)) && fits(attention.inputs[2].size(3));
}

void propose_attention(const Job& job, Candidates& candidates) {
  if (job.anchor_as<ops::Attention>() == nullptr) return;
  const auto padded = [&](int operand) {
    return static_cast<int>(round_up(job.anchor->inputs[operand].size(3), 16).constant());
  };
  const int64_t queries = std::max<int64_t>(job.likely(job.anchor->inputs[0].size(1)), 1);
  for (const int slabs : {1, 2}) {
    std::set<int> warp_counts;
    for (const int most : {2, 4, 8}) {
      // As few warps as cover the queries in that many parts.
      const int64_t needed = divide_up(queries, int64_t{16} * slabs);
      warp_counts.insert(std::max(static_cast<int>(divide_up(needed, divide_up(needed, most))), 2));
    }
    for (const int warps : warp_counts) {
      for (const int tile_keys : {16, 32, 64}) {
        const AttentionConfig config = {warps,     slabs,     tile_keys,
                                        padded(0), padded(2), bytes_of(job.anchor->types[0].dtype)};
        const bool smallest = slabs == 1 && tile_keys == 16;
        if (smallest ? (config.key_size + config.value_size) * config.operand_bytes <= 512
                     : tile_keys == 16 || config.registers() > 255)
          continue;
        if (config.shared_bytes() > job.architecture.shared_bytes_per_block || config.resident(job.architecture) == 0)
          continue;
        candidates.push_back({text("attention {}x{}, {} warps", config.tile_queries(), tile_keys, warps),
                              estimate(job, config),
                              {},
                              [&job, config](Indices indices) { return write_attention(job, config, indices); },
                              true});
      }
    }
  }
}

}  // namespace ingot::cuda
