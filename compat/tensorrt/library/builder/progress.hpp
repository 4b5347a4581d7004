#pragma once

#include "common.hpp"

namespace nvinfer1::library {

/// Tells a monitor of the stages of one build. Every phase that it starts is finished, even if the build fails.
class Phases {
 public:
  explicit Phases(IProgressMonitor* monitor) : monitor_(monitor) {}
  ~Phases() { finish(); }
  Phases(const Phases&) = delete;
  Phases& operator=(const Phases&) = delete;

  /// Returns whether to go on.
  bool report(const std::string& stage, int64_t done, int64_t total) {
    if (!monitor_) return true;
    if (stage != phase_ || total != total_ || done < done_) {
      finish();
      total_ = total;
      monitor_->phaseStart(phase_.emplace(stage).c_str(), nullptr, static_cast<int32_t>(total));
    }
    while (done_ < done) {
      if (!monitor_->stepComplete(phase_->c_str(), done_++)) return false;
    }
    return true;
  }

 private:
  void finish() {
    if (phase_) monitor_->phaseFinish(phase_->c_str());
    phase_.reset();
    done_ = 0;
  }

  IProgressMonitor* monitor_;
  std::optional<std::string> phase_;
  int32_t done_ = 0;
  int64_t total_ = 0;
};

}  // namespace nvinfer1::library
