#pragma once

#include <string>
#include <string_view>

#include "graph/type.hpp"

namespace ingot::cuda {

/// The instructions that kernels may use on an architecture.
struct Features {
  /// It has `mma.sync` for FP16 and INT8, and `ldmatrix`.
  bool mma = false;
  bool bf16_and_tf32 = false;
  bool cp_async = false;
  bool dependent_launch = false;
  /// Clusters of up to 8 blocks can share their memory.
  bool clusters = false;
  /// It has `wgmma` and TMA, under the name sm_90a.
  bool wgmma = false;
};

/// The speeds of a typical card. They only guide the cost models.
struct Rates {
  double cycles_per_microsecond = 0;
  /// This is one multiprocessor's share of the memory bandwidth that a kernel can reach.
  double bytes_per_microsecond = 0;
  int64_t l2_bytes = 0;
};

/// What kernels are chosen and compiled for.
struct Architecture {
  /// This is 86 for sm_86.
  int version = 0;
  /// Kernels are left as PTX, which the driver of any later GPU compiles too.
  bool portable = false;
  /// It sizes grids and guides the cost models. Any number gives right results.
  int multiprocessors = 0;
  /// These say what the blocks on one multiprocessor may share, and the most that one of them may have.
  int shared_bytes = 0;
  int shared_bytes_per_block = 0;
  Rates rates;
  bool allows_tf32 = false;

  /// Gives the limits that every card of this version has, with a typical card's multiprocessors and rates.
  static Architecture of(int version);

  std::string name() const;
  /// A cubin runs on later GPUs of its major version, but NVIDIA promises that neither on Tegra nor from it.
  bool runs_cubins_of(int other) const;
  Features features() const;
  /// Whether tensor cores take floats of this type. Where there are any, they also take every quantised GEMM.
  bool multiplies(DType dtype) const;
};

/// Gives the version in a name such as "sm_86" or "sm_90a", or 0 if it is not such a name.
int parse_architecture(std::string_view name);

/// Gives "12.4" for CUDA's 12040.
std::string cuda_version_name(int version);

}  // namespace ingot::cuda
