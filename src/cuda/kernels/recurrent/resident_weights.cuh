// A warp's share of a persistent RNN's weights: those of 8 units, as A fragments in registers and shared memory.
#pragma once
#include "common/grid.cuh"
#include "mma/mma_sync.cuh"
#include "recurrent/config.hpp"

/// The Problem gives `weights(direction, row, k)`.
template <const RecurrentConfig& config, typename Problem>
struct ResidentWeights {
  using Operand = typename Problem::Element;
  static constexpr int gates = config.gates, pairs = config.gate_pairs(), k_steps = config.k_steps();
  static constexpr int in_registers = config.k_steps_in_registers(), per_word = 4 / sizeof(Operand);
  /// The state of 8 sequences lies as [unit, sequence]. `ldmatrix` cannot transpose TF32, so that lies as
  /// [unit / 4, sequence, unit % 4].
  static constexpr bool is_tf32 = same<Operand, f32> && config.uses_tensor_cores;
  using State = Operand[config.state_rows()][8];
  using Spilled = uint4[pairs][config.threads];
  /// There are two chains of accumulators for each pair of gates, since one MMA must wait for the one before it.
  using Accumulators = f32[2][pairs][4];

  Spilled* spilled = shared_pointer<Spilled>(config.shared_storage().spilled);
  Fragment kept[in_registers][pairs];

  /// Gives two numbers as the MMA takes them.
  static INLINE auto to_words(f32 first, f32 second) {
    if constexpr (!config.uses_tensor_cores) {
      return pair_of(__float_as_uint(first), __float_as_uint(second));
    } else if constexpr (same<Operand, f32>) {
      return pair_of(round_to_tf32(first), round_to_tf32(second));
    } else {
      return splat<1>(pack_pair<Operand>(first, second));
    }
  }

  INLINE ResidentWeights(const Problem& p, int direction, int unit) {
    constexpr int width = config.weight_width;
    EACH(k, k_steps) EACH(pair, pairs) {
      Fragment fragment;
      EACH(i, 4) {
        const int gate = 2 * pair + i % 2, column = mma_k<Operand> * k + (i / 2 * 4 + threadIdx.x % 4) * per_word;
        f32 values[2] = {};
        EACH(e, per_word) {
          if (gate >= gates || unit >= config.units || column + e - e % width >= config.units) continue;
          values[e] = p.weights(direction, gate * config.units + unit, column + e - e % width)[e % width];
        }
        fragment[i] = to_words(values[0], values[1])[0];
      }
      if (k < in_registers) {
        kept[k][pair] = fragment;
      } else {
        spilled[k - in_registers][pair][threadIdx.x] = bit_cast<uint4>(fragment);
      }
    }
  }

  INLINE Fragment at(int k, int pair) const {
    return k < in_registers ? kept[k][pair] : bit_cast<Fragment>(spilled[k - in_registers][pair][threadIdx.x]);
  }

  /// The four lanes of a unit each sum a quarter of K for all the sequences, and then reduce-scatter the sequences.
  INLINE void multiply_with_fma(Accumulators& d, const State& state) const {
    const int lane = threadIdx.x % 4;
    f32 partials[gates][8] = {};
    EACH(k, k_steps) EACH(half, 2) {
      const auto row = load<8>(state[8 * k + 4 * half + lane]);
      EACH(gate, gates) EACH(s, 8) partials[gate][s] += __uint_as_float(at(k, gate / 2)[2 * half + gate % 2]) * row[s];
    }
    EACH(gate, gates) EACH(round, 2) {
      const int mask = 2 >> round, count = 2 * mask;
      f32* own = partials[gate];
      EACH(s, count) {
        own[s] = (lane & mask ? own[count + s] : own[s]) + shuffle_xor(lane & mask ? own[s] : own[count + s], mask);
      }
      if (round == 1) EACH(s, 2) d[1][gate / 2][gate % 2 * 2 + s] = own[s];
    }
  }

  INLINE void multiply_with_mma(Accumulators& d, const State& state) const {
    const int lane = threadIdx.x % 32;
    EACH(j, k_steps / 2) {
      Fragment b;
      if constexpr (is_tf32) {
        b = ptx::ldmatrix_x4(ptx::cvta_to_shared(state[16 * j]) + 16 * lane);
      } else {
        b = ptx::ldmatrix_x4_trans(ptx::cvta_to_shared(state[32 * j + lane]));
      }
      EACH(chain, 2)
      EACH(pair, pairs) mma_sync<Operand>(d[chain][pair], at(2 * j + chain, pair), b[2 * chain], b[2 * chain + 1]);
    }
  }

  INLINE void multiply(Accumulators& d, const State& state) const {
    if constexpr (config.uses_tensor_cores) {
      multiply_with_mma(d, state);
    } else {
      multiply_with_fma(d, state);
    }
  }
};
