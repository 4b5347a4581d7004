#pragma once

#include <set>

#include "descriptions.hpp"

namespace nvinfer1::library {

class Node;

/// Which weights a build leaves open to a refit.
enum class Refittable : uint8_t { none, marked, all };

/// The names by which a network's weights are refitted. Weights are known by the address of their elements.
class WeightNames {
 public:
  /// Throws if other weights have that name.
  void give(const void* elements, const std::string& name);
  bool has(const std::string& name) const { return elements_.contains(name); }
  /// Empty if they have none.
  std::string given_to(const void* elements) const;
  /// The one that was given, or else the layer's and the role's.
  std::string name_of(const Weights& weights, const Node& layer, WeightsRole role) const;
  /// Those of one layer.
  std::vector<WeightsUse> uses_in(const Node& layer) const;

  bool is_chosen(const std::string& name, Refittable which) const {
    return which == Refittable::all || (which == Refittable::marked && marked.contains(name));
  }

  std::set<std::string> marked;

 private:
  std::map<const void*, std::string> names_;
  std::map<std::string, const void*> elements_;
};

}  // namespace nvinfer1::library
