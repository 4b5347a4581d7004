#pragma once

#include <algorithm>

#include "cuda/codegen/job.hpp"
#include "graph/integer.hpp"
#include "plan/cost.hpp"

// What the tactics' estimates share. They count a multiprocessor's cycles, and `Rates` turns those into time. A
// constant that names no other source was fitted to the times that `ingot build --verbose` prints beside the estimates
// on an H100.
namespace ingot::cuda {

inline double microseconds_of(const Job& job, double cycles) {
  return cycles / job.architecture.rates.cycles_per_microsecond;
}

/// Gives the time that reading the job's inputs and writing its results takes, at best.
inline double memory_microseconds(const Job& job) {
  const Architecture& gpu = job.architecture;
  return static_cast<double>(traffic_of(job.task, job.hint)) / (gpu.rates.bytes_per_microsecond * gpu.multiprocessors);
}

/// Gives the microseconds of a launch, if one block alone takes `latency` and each takes `busy` of a multiprocessor's
/// time.
inline double wave_microseconds(const Job& job, int64_t blocks, double busy, double latency) {
  return latency + busy * static_cast<double>(divide_up(blocks, job.architecture.multiprocessors));
}

/// The driver keeps this much shared memory for each block.
inline constexpr int reserved_shared_bytes = 1024;

/// Counts the blocks that fit on a multiprocessor, each of whose four schedulers has 512 registers for each lane.
inline int occupancy(const Architecture& gpu, int shared_bytes, int warps, int registers) {
  return std::min(gpu.shared_bytes / (shared_bytes + reserved_shared_bytes), 512 / registers * 4 / warps);
}

}  // namespace ingot::cuda
