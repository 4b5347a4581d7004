#ifndef INGOT_TENSORRT_REFUSAL_H
#define INGOT_TENSORRT_REFUSAL_H

#include <cstdio>

#include "../NvInfer.h"

namespace nvinfer1 {
namespace detail {

/// The old parsers have no logger of their own, so they use their network's, or else stderr.
inline void refuse(INetworkDefinition const* network, char const* message) noexcept {
  if (network && network->getLogger()) return network->getLogger()->log(ILogger::Severity::kERROR, message);
  std::fprintf(stderr, "%s\n", message);
}

}  // namespace detail
}  // namespace nvinfer1

#endif
