#pragma once

#include <memory>

#include "plan/backend.hpp"

namespace ingot::cpu {

/// 0 threads means one for each usable core.
std::shared_ptr<Device> open_device(int threads);

}  // namespace ingot::cpu
