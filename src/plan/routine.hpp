#pragma once

#include <array>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/type.hpp"

// How a GPU computes one node, as plain data. A routine numbers its operands from 0: the node's inputs, then its
// results, then its scratch buffers. Every operand is dense and at least 16-byte aligned.
namespace ingot {

struct Kernel {
  /// The entry point.
  std::string name;
  /// A cubin, or PTX with its closing zero byte.
  std::string image;
  /// The oldest driver that takes the image, as CUDA numbers it: 12040 is 12.4.
  int oldest_driver = 0;
  int threads = 0;
  int shared_bytes = 0;
  /// Blocks in a cluster, along x.
  int cluster = 1;
  /// It waits for the kernel before it by itself, so it may be launched with programmatic dependent launch.
  bool allows_dependent_launch = false;
  /// The percentage of the most shared memory that it prefers a multiprocessor to set aside. The driver decides for -1.
  int carveout = -1;
};

struct Address {
  int operand = 0;
  /// In bytes.
  Dim offset;
};

struct SizeArgument {
  Dim value;
  /// 64 bits, not 32.
  bool wide = false;
};

/// A tensor map for TMA embeds an address, so a plan keeps its recipe. Axes are listed innermost first.
struct TensorMapRecipe {
  Address address;
  DType dtype = DType::f16;
  Shape sizes;
  /// In bytes, for every axis but the first.
  Shape strides;
  /// The tile that one copy moves; for im2col, its channels and its pixels.
  Ints box;
  Ints steps;
  int swizzle_bytes = 0;
  /// For im2col, the corners of the box that windows start in; empty for a tiled map.
  Shape lower_corner;
  Shape upper_corner;
};

using Argument = std::variant<Address, SizeArgument, TensorMapRecipe>;

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::array<Dim, 3> grid = {1, 1, 1};
  std::vector<Argument> arguments;
};

/// One way to do the work, right whenever its guards hold.
struct Variant {
  /// The tactic and its configuration, for people.
  std::string tactic;
  std::vector<Condition> guards;
  std::vector<Launch> launches;
};

struct Routine {
  /// The first whose guards hold is run. The last has none.
  std::vector<Variant> variants;
  /// The size in bytes of each scratch buffer. They hold nothing between runs.
  Shape scratch;
};

}  // namespace ingot
