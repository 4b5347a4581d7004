// Each thread only notes a `wgmma` when it issues it. The warpgroup meets at the wait, and the work is done there, from
// what shared memory holds by then. Until that time the accumulators are poisoned.
#include "ptx/wgmma.cuh"

#include <algorithm>
#include <cstring>

#include "emulator/gpu/grid.hpp"
#include "emulator/gpu/memory.hpp"
#include "emulator/ptx/tensor_cores.hpp"
#include "emulator/ptx/tensor_map.hpp"

namespace ingot::emulator {

/// A chain of instructions on the same registers works on this copy of them.
struct Accumulators {
  /// The registers lie at the same depth in the stack of every thread.
  uintptr_t depth;
  std::array<void*, 128> registers = {};
  std::vector<u32> values;
  int users = 0;
};

struct Wgmma {
  /// These are the operands of the first thread to issue it.
  WgmmaOperands operands;
  std::shared_ptr<Accumulators> d;
  bool starts_chain;
  std::array<const u32*, 128> a_registers = {};
};

namespace {

constexpr int wgmma_m = 64;
constexpr int wgmma_k_bytes = 32;

struct MatrixDescriptor {
  u32 start, leading_offset, stride_offset, swizzle_bytes;

  explicit MatrixDescriptor(u64 bits)
      : start((bits & 0x3fff) << 4),
        leading_offset((bits >> 16 & 0x3fff) << 4),
        stride_offset((bits >> 32 & 0x3fff) << 4),
        swizzle_bytes(bits >> 62 == 0 ? 16 : 256 >> (bits >> 62)) {
    if ((bits >> 49 & 7) != 0) fault("wgmma is emulated only with no base offset");
  }

  /// Gives 16 bytes of a row. Rows come in groups of 8, and one that is longer than the swizzle goes on elsewhere.
  const std::byte* piece(u32 row, u32 byte) const {
    const u32 address = start + row / 8 * stride_offset + row % 8 * swizzle_bytes +
                        byte / swizzle_bytes * leading_offset + byte % swizzle_bytes;
    return shared_bytes_at(with_rank(swizzle(address, swizzle_bytes), current->block->rank), 16, 16);
  }

  /// Element j of row i goes to `to[i * row_stride + j * stride]`.
  void read(Format format, int rows, int row_bytes, float* to, int row_stride, int stride) const {
    for (int row = 0; row < rows; ++row) {
      for (int byte = 0; byte < row_bytes; byte += 16)
        decode(format, piece(row, byte), 16, to + row * row_stride + byte / bytes_of(format) * stride, stride);
    }
  }
};

/// Each warp holds 16 rows, laid out as for `mma`.
void read_a_registers(const Wgmma& instruction, float* a, int k) {
  for (int thread = 0; thread < 128; ++thread) {
    for (int i = 0; i < 4; ++i) {
      const int row = thread / 32 * 16 + i % 2 * 8 + thread % 32 / 4;
      const int byte = i / 2 * 16 + thread % 4 * 4;
      decode(instruction.operands.format, instruction.a_registers[thread] + i, 4,
             a + row * k + byte * k / wgmma_k_bytes, 1);
    }
  }
}

void execute(const Wgmma& instruction) {
  const WgmmaOperands& operands = instruction.operands;
  const int n = operands.n;
  const int k = wgmma_k_bytes / bytes_of(operands.format);
  static float a[wgmma_m * 32];
  static float b[32 * 256];
  static float product[wgmma_m * 256];
  if (operands.a_registers != nullptr) {
    read_a_registers(instruction, a, k);
  } else {
    MatrixDescriptor(operands.a_descriptor).read(operands.format, wgmma_m, wgmma_k_bytes, a, k, 1);
  }
  if (operands.b_is_n_major) {
    MatrixDescriptor(operands.b_descriptor).read(operands.format, k, n * bytes_of(operands.format), b, n, 1);
  } else {
    MatrixDescriptor(operands.b_descriptor).read(format_of_b(operands.format), n, wgmma_k_bytes, b, 1, n);
  }
  multiply(a, b, product, wgmma_m, n, k);

  Accumulators& d = *instruction.d;
  if (!operands.scale_d) std::ranges::fill(d.values, 0);
  const bool ends_chain = --d.users == 0;
  for (int thread = 0; thread < 128; ++thread) {
    u32* own = &d.values[thread * n / 2];
    accumulate(operands.format, product + thread / 32 * 16 * n, 16, n, thread % 32, own);
    if (ends_chain) std::memcpy(d.registers[thread], own, n / 2 * sizeof(u32));
  }
}

Warpgroup& own_warpgroup() {
  std::vector<Warpgroup>& warpgroups = current->block->warpgroups;
  if (current->number / 128 >= warpgroups.size()) fault("it uses wgmma without a whole warpgroup");
  return warpgroups[current->number / 128];
}

void add_instruction(Warpgroup& group, const WgmmaOperands& operands) {
  const uintptr_t depth = current->fibre->depth_of(operands.d);
  const auto earlier = std::ranges::find(group.in_flight, depth, [](const auto& other) { return other->d->depth; });
  const bool starts_chain = earlier == group.in_flight.end();
  const auto d = starts_chain ? std::make_shared<Accumulators>(Accumulators{depth}) : (*earlier)->d;
  if (!starts_chain && (*earlier)->operands.n != operands.n) fault("two shapes of wgmma share their accumulators");
  d->values.resize(wgmma_m * operands.n);
  ++d->users;
  group.in_flight.push_back(std::make_shared<Wgmma>(Wgmma{operands, d, starts_chain}));
}

}  // namespace

void wgmma(const WgmmaOperands& operands) {
  Warpgroup& group = own_warpgroup();
  const size_t number = current->wgmmas_issued++;
  current->wgmmas.add(number);
  if (number - group.finished == group.in_flight.size()) add_instruction(group, operands);
  Wgmma& instruction = *group.in_flight[number - group.finished];
  const auto uniform = [](const WgmmaOperands& x) {
    return std::tuple(x.n, x.a_descriptor, x.b_descriptor, x.scale_d);
  };
  if (uniform(operands) != uniform(instruction.operands)) fault("its wgmma differs from that of the other threads");

  const unsigned thread = current->number % 128;
  instruction.a_registers[thread] = operands.a_registers;
  if (!instruction.starts_chain) return;
  const size_t bytes = operands.n / 2 * sizeof(u32);
  instruction.d->registers[thread] = operands.d;
  std::memcpy(&instruction.d->values[thread * operands.n / 2], operands.d, bytes);
  std::memset(operands.d, poison, bytes);
}

void wgmma_wait_group(int pending) {
  Warpgroup& group = own_warpgroup();
  size_t end = 0;
  current->wgmmas.wait(pending, [&](size_t number) { end = number + 1; });
  if (end == 0) return;
  if (group.barrier.arrived == 127) {
    for (; group.finished < end; ++group.finished, group.in_flight.pop_front()) execute(*group.in_flight.front());
  }
  group.barrier.arrive_and_wait(128, "wgmma.wait_group");
}

}  // namespace ingot::emulator

void ptx::wgmma_commit_group() { ingot::emulator::current->wgmmas.commit(); }
