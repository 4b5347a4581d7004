#pragma once

#include <ingot/ingot.hpp>

#include "device.hpp"
#include "formula.hpp"

namespace ingot::cudnn {

/// The engine for one recipe. It keeps no memory between runs, so runs on different streams cannot disturb each other.
class Program {
 public:
  Program(const Recipe& recipe, const Device& device);

  void run(const Formula& formula, Device& device, cudaStream_t stream);

 private:
  Context context_;
  int64_t arena_bytes_;
};

}  // namespace ingot::cudnn
