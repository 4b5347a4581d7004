#pragma once

#include <deque>
#include <mutex>

#include "engine/engine.hpp"
#include "onnx/network.hpp"

namespace ingot {

/// The engines that runs have made from one model, each for the ranks and the deciding elements of some inputs. Threads
/// may share this.
class Variants {
 public:
  explicit Variants(bool may_plan) : may_plan_(may_plan) {}

  /// The engine for these inputs of `owner`, which is built if it is new. Null if `owner`'s own plans serve them.
  std::shared_ptr<const Engine> find(const Engine& owner, const std::vector<Tensor>& inputs, const Log& log);

 private:
  struct Variant {
    /// It knows what its import took for granted.
    Network network;
    std::shared_ptr<const Engine> engine;
  };

  static Variant build(const Engine& owner, const std::vector<Tensor>& inputs, const Log& log);

  bool may_plan_;
  std::mutex mutex_;
  /// The import that the owner's own plans came from.
  std::optional<Network> own_;
  /// The oldest is first.
  std::deque<Variant> variants_;
};

}  // namespace ingot
