#pragma once

#include "graph/graph.hpp"

namespace ingot::cuda {

/// Marks its lifetime for Nsight. It does nothing unless a profiler that collects NVTX started the process.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  /// The range is named after the layers, if there are any.
  explicit NvtxRange(const Origins* layers);
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace ingot::cuda
