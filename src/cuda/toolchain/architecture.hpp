#pragma once

#include <string>
#include <string_view>

#include "graph/type.hpp"

namespace ingot::cuda {

/// What kernels are chosen and compiled for.
struct Architecture {
  /// 86 for sm_86.
  int version = 0;
  /// Kernels are left as PTX, which the driver of any later GPU compiles too.
  bool portable = false;
  /// Sizes grids and guides the cost models. Any number gives right results.
  int multiprocessors = 0;
  /// What the blocks on one multiprocessor may share, and the most that one of them may have.
  int shared_bytes = 0;
  int shared_bytes_per_block = 0;
  /// Lets an H100 measure the kernels that other cards run.
  bool avoids_wgmma = false;
  bool allows_tf32 = false;

  /// The limits that every card of this version has, and a typical number of multiprocessors.
  static Architecture of(int version);

  std::string name() const;
  /// A cubin runs on later GPUs of its major version, but NVIDIA promises that neither on Tegra nor from it.
  bool runs_cubins_of(int other) const;
  bool has_mma() const { return version >= 75; }
  /// Whether tensor cores take floats of this type. Where there are any, they also take every quantised GEMM.
  bool multiplies(DType dtype) const {
    return dtype == DType::f16 ? has_mma()
                               : version >= 80 && (dtype == DType::bf16 || (dtype == DType::f32 && allows_tf32));
  }
  bool has_async_copies() const { return version >= 80; }
  /// Kernels may start while the one before them runs, and form clusters.
  bool has_overlap() const { return version >= 90; }
  /// Only sm_90a has it, and no PTX that uses it runs elsewhere.
  bool has_wgmma() const { return version == 90 && !portable && !avoids_wgmma; }
};

/// The version in a name such as "sm_86" or "sm_90a"; 0 if it is not such a name.
int parse_architecture(std::string_view name);

/// "12.4" for CUDA's 12040.
std::string cuda_version_name(int version);

}  // namespace ingot::cuda
