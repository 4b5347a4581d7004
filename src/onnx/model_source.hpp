#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "graph/type.hpp"

namespace ingot {

/// All that it takes to import a model again.
struct ModelSource {
  SharedBytes bytes;
  /// Its external data, by location.
  std::map<std::string, SharedBytes> files;
  bool allows_out_of_range_indices = false;
};

/// An input or an output of an engine.
struct Port {
  std::string name;
  Type type;
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// By an output's name: the axes that it lacks when their size is 1, since a Squeeze names no axes.
using SqueezedAxes = std::map<std::string, Ints>;

/// Without importing it. A port that has no rank gets the one size "any_shape". A size with no name is "any_size".
Ports declared_ports(const ModelSource& source);

}  // namespace ingot
