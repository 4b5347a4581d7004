// cuDNN's API log: switched on by its environment variables or by cudnnSetCallback, and laid out as it lays it out.
#pragma once

#include <cudnn.h>

#include <string>
#include <vector>

namespace ingot::cudnn {

bool is_logged(cudnnSeverity_t severity);

struct LogEntry {
  cudnnSeverity_t severity;
  const char* function;
  std::vector<std::string> lines;
  cudnnHandle_t handle = nullptr;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
};

/// Does nothing unless that severity is logged.
void write_log(const LogEntry& entry);

}  // namespace ingot::cudnn
