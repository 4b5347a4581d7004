#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/runtime/driver_api.hpp"

namespace ingot::cuda {

struct Driver : DriverApi {
  /// The newest CUDA that it takes: 12040 is 12.4.
  int version = 0;
  std::string path;
  /// Why each library that came before it on the search path was of no use.
  std::vector<std::string> passed_over;

  /// Opens and starts the driver. Throws Fault::device, with the cure, if there is none that works.
  Driver();

  /// Throws "cannot `action`: " and the driver's own words.
  void check(Status status, std::string_view action) const {
    if (status != Status::success) [[unlikely]] {
      refuse(status, action);
    }
  }

 private:
  /// False, with the reason in `passed_over`, if the file is not a whole driver.
  bool open(const std::string& file);
  std::string name() const;
  [[noreturn]] void refuse(Status status, std::string_view action) const;
};

}  // namespace ingot::cuda
