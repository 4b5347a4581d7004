#pragma once

#include <array>
#include <functional>

#include "onnx/call.hpp"
#include "onnx/interpolation.hpp"

// What the many kinds of RoI align share. Here each value that is not an image has one element for each region.
namespace ingot::onnx {

/// Where the regions lie along one axis, in pixels, and how many bins each is cut into.
struct Span {
  Value start;
  Value length;
  int64_t bins = 1;
};

/// Down, and then across.
using Spans = std::array<Span, 2>;

struct RegionPooling {
  /// ONNX's maximum runs over each sample's weighted pixels, and MMCV's over the samples.
  enum class Mode : uint8_t { mean, max_of_pixels, max_of_samples };

  Mode mode = Mode::mean;
  /// A bin's samples along each axis. With 0 it has one for each pixel that it covers.
  int64_t ratio = 0;
  /// Where a sample lies in its own share of the bin.
  double offset = 0.5;
  /// Whether a sample far outside the image takes the nearest pixel, in place of zero.
  bool clamps = false;
};

/// For each region, image number `image` of the feature map number `level`. Each map is [N, C, H, W].
/// `level` may be null if there is only one map.
Images region_images(Call& in, const Values& maps, Value level, Value image);

/// Gives the elements of a value that belong to the regions of one group.
using RegionChoice = std::function<Value(Value all)>;
/// Adds the work for a group of regions to the graph of `inner`.
using GroupPooling = std::function<Value(Call& inner, const Images& images, const RegionChoice& chosen)>;

/// Every region takes as long as the largest that is pooled with it, so this pools them in groups of similar `extent`.
/// Each result is [regions, bins down, bins across, C].
Value pool_by_extent(Call& in, const Images& images, Value extent, const Shape& bins, const GroupPooling& pool);

/// Returns [regions, C, bins down, bins across].
Value align_regions(Call& in, Images images, const Spans& spans, const RegionPooling& pooling);

}  // namespace ingot::onnx
