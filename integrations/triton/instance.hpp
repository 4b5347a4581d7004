#pragma once

#include <vector>

#include "triton/request.hpp"

namespace ingot::integrations::triton {

/// One member of an instance group. The server gives it one batch at a time.
class Instance {
 public:
  virtual ~Instance() = default;

  /// Every request gets a last response, now or later, whatever goes wrong.
  virtual void execute(std::vector<Request> requests) noexcept = 0;
};

}  // namespace ingot::integrations::triton
