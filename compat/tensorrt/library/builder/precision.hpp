#pragma once

#include "builder/config.hpp"
#include "gpu.hpp"
#include "network/network.hpp"

namespace nvinfer1::library {

/// The engine's precision, and the ranges and precisions that tensors and layers were given.
void choose_precision(const Network& network, const Config& config, ingot::Options& options);

/// Null unless the build is to use one.
IInt8Calibrator* calibrator_for(const Network& network, const Config& config);

/// Gives the build the calibrator's cache, or else its batches, which have these shapes. Returns whether it is batches.
bool calibrate_with(IInt8Calibrator& calibrator, const std::vector<Value>& inputs, const std::vector<Shape>& shapes,
                    const std::optional<Gpu>& gpu, ingot::Options& options);

}  // namespace nvinfer1::library
