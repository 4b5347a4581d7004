#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures `StreamingRnn` and `PersistentRnn`.
struct RecurrentConfig {
  int threads = 0;
  /// This tells the cells apart: 1 is plain, 3 a GRU and 4 an LSTM.
  int gates = 1;
  int directions = 1;
  bool backward = false;
  bool has_lengths = false;
  int weight_width = 1;
  /// Only `StreamingRnn` reads this.
  int threads_per_unit = 1;
  /// Only `PersistentRnn` reads the rest.
  int cluster = 1;
  int units = 0;
  int operand_bytes = 2;
  /// Without this, FP32 is multiplied exactly, with FMAs.
  bool uses_tensor_cores = true;
  bool weights_are_fixed = false;
  INGOT_CONFIG(RecurrentConfig, threads, gates, directions, backward, has_lengths, weight_width, threads_per_unit,
               cluster, units, operand_bytes, uses_tensor_cores, weights_are_fixed)

  constexpr int warps() const { return threads / 32; }
  /// A fragment's rows are 8 units of one gate, and then the same units of the next.
  constexpr int gate_pairs() const { return ceil_div(gates, 2); }
  constexpr int k_steps() const { return 2 * ceil_div(units * operand_bytes, 64); }
  /// A thread has 255 registers in a block of up to 8 warps, and 128 in a larger one. Further weights spill to shared
  /// memory.
  constexpr int k_steps_in_registers() const {
    return lesser(k_steps(), (warps() > 8 ? 64 : 160) / (4 * gate_pairs()));
  }
  constexpr int state_rows() const { return greater(8 * warps() * cluster, 32 / operand_bytes * k_steps()); }

  struct SharedStorage {
    int state, state_full, spilled, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(2 * state_rows() * 8 * operand_bytes), memory.take(2 * mbarrier_bytes),
            memory.take((k_steps() - k_steps_in_registers()) * gate_pairs() * threads * 16), memory.bytes};
  }
};

}  // namespace ingot::kernels
