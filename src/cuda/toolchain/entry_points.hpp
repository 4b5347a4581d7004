#pragma once

#include <string>
#include <vector>

#include "base/library.hpp"

namespace ingot::cuda {

/// Looks up the functions of a library, and remembers the needed ones that it lacks.
class EntryPoints {
 public:
  explicit EntryPoints(const Library& library) : library_(library) {}

  template <typename Function>
  void optional(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(library_.find(symbol));
  }

  template <typename Function>
  void needed(Function*& function, const char* symbol) {
    optional(function, symbol);
    if (function == nullptr) missing_.emplace_back(symbol);
  }

  const std::vector<std::string>& missing() const { return missing_; }

 private:
  const Library& library_;
  std::vector<std::string> missing_;
};

}  // namespace ingot::cuda
