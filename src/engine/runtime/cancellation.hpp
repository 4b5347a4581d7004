#pragma once

#include <chrono>
#include <functional>

#include "base/error.hpp"

namespace ingot {

/// Asks the caller whether to stop, ten times a second. A short call never asks, so it pays nothing for the callback.
class Cancellation {
 public:
  /// It returns true to stop, and may be empty.
  std::function<bool()> is_wanted;

  void begin_call() {
    if (is_wanted) next_ = Clock::now() + interval;
  }

  void poll() {
    if (!is_wanted || Clock::now() < next_) return;
    if (is_wanted()) fail(Fault::cancelled, "cancelled while running");
    begin_call();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{100};

  Clock::time_point next_;
};

}  // namespace ingot
