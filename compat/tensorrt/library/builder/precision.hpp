#pragma once

#include "builder/config.hpp"
#include "gpu.hpp"
#include "network/network.hpp"

namespace nvinfer1::library {

/// The engine's precision, and the ranges and precisions that tensors and layers were given.
void choose_precision(const Network& network, const Config& config, const ingot::Network& lowered,
                      const std::string& cache, ingot::Options& options);

/// Null unless the build is to use one.
IInt8Calibrator* calibrator_for(const Network& network, const Config& config);

/// Empty if it has none.
std::string cache_of(IInt8Calibrator& calibrator);

/// Gives the build the calibrator's batches, which have these shapes.
void calibrate_with(IInt8Calibrator& calibrator, const std::vector<Value>& inputs, const std::vector<Shape>& shapes,
                    const std::optional<Gpu>& gpu, ingot::Options& options);

/// By INT8 input or output, its scale: from its own range, or else from the cache. Those with neither have 0.
std::map<std::string, float> port_scales(const Network& network, const std::string& cache);

}  // namespace nvinfer1::library
