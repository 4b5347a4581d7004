#pragma once

#include <ingot/ingot.hpp>

#include "settings.hpp"

// From what the flags say of a model's inputs and outputs to shapes and tensors.
namespace ingot::cli::trtexec {

/// Checks a profile, and gives the shape of every input to tune for.
NamedShapes tuning_shapes(const ShapeProfile& profile, const std::vector<Value>& inputs);

/// Throws unless --inputIOFormats or --outputIOFormats asks for the types and layout that `ports` have.
void check_formats(const std::optional<Flag>& formats, const std::vector<Value>& ports);

/// `tuned` is the shapes of the profile in use.
std::vector<Tensor> make_inputs(const Settings& settings, const Engine& engine, const NamedShapes& tuned);

/// TensorRT's name for the type, as "fp16".
std::string short_type_name(const std::string& name);

}  // namespace ingot::cli::trtexec
