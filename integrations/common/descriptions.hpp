// What is read from the JSON that the library gives.
#pragma once

#include <ingot/ingot.hpp>
#include <string>
#include <vector>

namespace ingot::integrations {

struct DriverDescription {
  std::vector<std::string> gpu_names;
  /// Why there are no GPUs, if there are none.
  std::string problem;
};

/// The driver that Ingot uses. Looking takes none of a GPU's memory.
const DriverDescription& nvidia_driver();

/// The name of the free size that counts a batch, if it is certain that no item's results depend on another item.
/// Otherwise it is empty.
std::string batch_size_name(const Engine& engine);

/// Why the model that was parsed last cannot be built. Each message names its node.
std::vector<std::string> problems_of(const Network& network);

/// By output: whether its rank may be lower in some runs.
std::vector<bool> squeezed_outputs(const Engine& engine);

}  // namespace ingot::integrations
