#pragma once

#include <map>

#include "graph/ops/packed.hpp"
#include "passes/optimize.hpp"
#include "passes/rules/constants.hpp"

// A layer is a node of the model. Passes know it by its name, which the nodes made from it keep among their origins.
namespace ingot {

/// Whether GEMMs with weights are quantised at this precision.
bool is_quantized(Precision precision);
/// Whether other work is narrowed to f16.
bool uses_f16(Precision precision);

/// The precision of each layer.
struct LayerPrecisions {
  Precision overall = Precision::model;
  /// Later ones win.
  std::vector<Pin> pins;
  /// By layer: the least precision that samples showed it to need.
  std::map<std::string, Precision> raised;
  /// By layer: the largest magnitude that its first input holds when quantised. Without one it is not quantised.
  std::map<std::string, double> input_ranges;
  /// What the float weights of products are quantised to, if anything. Pinned layers keep theirs.
  std::optional<Encoding> weights;

  /// Of a node that came from several layers: the widest that is pinned or raised.
  Precision of(const Node& node) const;
  bool is_pinned(const Node& node) const;
  /// 0 if there is none.
  double input_range(const Node& node) const;
  /// Whether any layer may have it.
  bool includes(Precision precision) const;
};

// The two halves of `optimize`, between which samples may be run.

/// Simplifies, recognises patterns and lays out, in floats at least as wide as any layer needs.
GraphPtr simplify(const Graph& imported, const LayerPrecisions& precisions, const Log& log, Tally& tally);

/// Quantises, narrows and folds the weights.
GraphPtr lower_precision(const Graph& simplified, const LayerPrecisions& precisions, const Log& log, Tally& tally,
                         Folding folding = Folding::now);

}  // namespace ingot
