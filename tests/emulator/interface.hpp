// What the emulator and the kernels that it compiles both see. Like the kernels, it includes no system header.
#pragma once

#define __device__
#define __forceinline__ inline

struct uint3 {
  unsigned x, y, z;
};

namespace ingot::emulator {

/// Each compiled kernel exports one of these as `emulated_entry_point`.
struct EntryPoint {
  void (*run)(void* const* arguments);
  /// The list ends with a zero.
  const unsigned long* parameter_bytes;
  /// The library is loaded at [start, end), and its static shared memory is the last part of that.
  char* start;
  char* static_shared_memory;
  char* end;
};

// None of these changes during the life of a thread.
[[gnu::const]] uint3 thread_index();
[[gnu::const]] uint3 block_index();
[[gnu::const]] uint3 block_size();
[[gnu::const]] uint3 grid_size();
[[gnu::const]] char* dynamic_shared_memory();

void sync_block();
void sync_warp(unsigned mask);
/// Gives the value that the lane `source` passes.
unsigned long long shuffle(unsigned mask, unsigned long long value, unsigned source);
unsigned ballot(unsigned mask, bool vote);

/// The formats of the operands of `mma` and `wgmma`.
enum class Format { f16, bf16, tf32, e4m3, s8, u8 };

}  // namespace ingot::emulator
