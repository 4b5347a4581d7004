// The instructions that the lanes of a warp execute together: those of mma.cuh, shuffles and votes.
#include <algorithm>
#include <cstring>

#include "emulator/gpu/grid.hpp"
#include "emulator/gpu/memory.hpp"
#include "emulator/ptx/tensor_cores.hpp"
#include "ptx/mma.cuh"

namespace ingot::emulator {
namespace {

using Lanes = std::array<void*, 32>;

template <typename Operands>
Operands& operands_of(const Lanes& lanes, unsigned lane) {
  if (lanes[lane] == nullptr) fault("an instruction needs lane {}, which has exited or is not in its mask", lane);
  return *static_cast<Operands*>(lanes[lane]);
}

struct Shuffle {
  u64 value;
  unsigned source;
  u64 result = 0;
};

void execute_shuffle(const Lanes& lanes) {
  for (void* lane : lanes) {
    if (auto* own = static_cast<Shuffle*>(lane)) own->result = operands_of<Shuffle>(lanes, own->source).value;
  }
}

void execute_ballot(const Lanes& lanes) {
  u32 votes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) {
    if (lanes[lane] != nullptr) votes |= operands_of<u32>(lanes, lane) << lane;
  }
  for (void* lane : lanes) {
    if (lane != nullptr) *static_cast<u32*>(lane) = votes;
  }
}

/// Lane l gives row l % 8 of matrix l / 8.
struct MatrixAccess {
  std::byte* row;
  u16 elements[4][2];
};

/// Calls `visit(element in a register, element in shared memory)` for all four matrices.
template <bool transposed, typename Visit>
void visit_matrices(const Lanes& lanes, Visit visit) {
  std::byte* rows[32];
  for (unsigned lane = 0; lane < 32; ++lane) rows[lane] = operands_of<MatrixAccess>(lanes, lane).row;
  for (unsigned lane = 0; lane < 32; ++lane) {
    MatrixAccess& own = operands_of<MatrixAccess>(lanes, lane);
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      for (unsigned e = 0; e < 2; ++e) {
        const unsigned row = lane / 4;
        const unsigned column = lane % 4 * 2 + e;
        visit(&own.elements[matrix][e],
              transposed ? rows[8 * matrix + column] + 2 * row : rows[8 * matrix + row] + 2 * column);
      }
    }
  }
}

template <bool transposed>
Pack<u32, 4> load_matrices(u32 address) {
  static constexpr Collective ldmatrix = {
      "ldmatrix", [](const Lanes& lanes) {
        visit_matrices<transposed>(lanes, [](u16* own, std::byte* shared) { std::memcpy(own, shared, 2); });
      }};
  MatrixAccess access = {shared_bytes_at(address, 16, 16)};
  converge(ldmatrix, ~0U, &access);
  return std::bit_cast<Pack<u32, 4>>(access.elements);
}

/// In every shape, a register of lane l holds bytes 4 * (l % 4) on of a 16-byte piece of row l / 4 of A, or of column
/// l / 4 of B. A's registers go down by 8 rows first, and then along K.
void execute_mma(const Lanes& lanes) {
  const MmaOperands& first = operands_of<MmaOperands>(lanes, 0);
  const int element_bytes = bytes_of(first.format);
  const int k = first.k_bytes / element_bytes;
  u32 a_rows[16][8];
  u32 b_columns[8][8];
  for (int lane = 0; lane < 32; ++lane) {
    const MmaOperands& own = operands_of<MmaOperands>(lanes, lane);
    const u32* a = own.a;
    for (int piece = 0; piece < first.k_bytes / 16; ++piece) {
      for (int row = lane / 4; row < first.m; row += 8) a_rows[row][4 * piece + lane % 4] = *a++;
      b_columns[lane / 4][4 * piece + lane % 4] = own.b[piece];
    }
  }
  float a[16 * 32];
  float b[32 * 8];
  float product[16 * 8];
  for (int row = 0; row < first.m; ++row) decode(first.format, a_rows[row], first.k_bytes, a + row * k, 1);
  for (int column = 0; column < 8; ++column)
    decode(format_of_b(first.format), b_columns[column], first.k_bytes, b + column, 8);
  multiply(a, b, product, first.m, 8, k);
  for (int lane = 0; lane < 32; ++lane)
    accumulate(first.format, product, first.m, 8, lane, operands_of<MmaOperands>(lanes, lane).d);
}

}  // namespace

void sync_warp(unsigned mask) {
  static constexpr Collective sync = {"__syncwarp", [](const Lanes&) {}};
  converge(sync, mask, nullptr);
}

unsigned long long shuffle(unsigned mask, unsigned long long value, unsigned source) {
  static constexpr Collective shfl = {"shfl.sync", execute_shuffle};
  Shuffle operands = {value, source};
  converge(shfl, mask, &operands);
  return operands.result;
}

unsigned ballot(unsigned mask, bool vote) {
  static constexpr Collective ballot = {"vote.sync.ballot", execute_ballot};
  u32 votes = vote;
  converge(ballot, mask, &votes);
  return votes;
}

void mma(const MmaOperands& operands) {
  static constexpr Collective mma_sync = {"mma.sync", execute_mma};
  converge(mma_sync, ~0U, const_cast<MmaOperands*>(&operands));
}

}  // namespace ingot::emulator

namespace ptx {

using namespace ingot::emulator;

Pack<u32, 4> ldmatrix_x4(u32 address) { return load_matrices<false>(address); }
Pack<u32, 4> ldmatrix_x4_trans(u32 address) { return load_matrices<true>(address); }

void stmatrix_x4(u32 address, const Pack<u32, 4>& f) {
  static constexpr Collective stmatrix = {
      "stmatrix", [](const Lanes& lanes) {
        visit_matrices<false>(lanes, [](u16* own, std::byte* shared) { std::memcpy(shared, own, 2); });
      }};
  MatrixAccess access = {shared_bytes_at(address, 16, 16)};
  std::memcpy(access.elements, &f, sizeof f);
  converge(stmatrix, ~0U, &access);
}

}  // namespace ptx
