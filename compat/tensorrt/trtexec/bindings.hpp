#pragma once

#include <ingot/ingot.hpp>

#include "settings.hpp"

// From what the flags say of a model's inputs and outputs to shapes and tensors.
namespace ingot::cli::trtexec {

/// Checks a profile, and gives the shape of every input to tune for.
NamedShapes tuning_shapes(const ShapeProfile& profile, const std::vector<Value>& inputs);

/// JSON: a profile's three shapes for each dynamic input, as the note of an engine has them.
std::string profile_json(const ShapeProfile& profile, const NamedShapes& tuned, const std::vector<Value>& inputs);

/// JSON: the same for the elements of each input that some profile treats as a shape tensor.
std::string values_json(const ShapeProfile& profile, const std::vector<ShapeProfile>& all,
                        const std::vector<Value>& inputs);

/// By port: the type that --inputIOFormats or --outputIOFormats asks for, or else the nearest to its own that the
/// release has.
std::vector<DataType> types_asked_for(const std::optional<Flag>& formats, const std::vector<Value>& ports);

/// Throws unless those are the types that `ports` have.
void check_formats(const std::optional<Flag>& formats, const std::vector<Value>& ports);

/// `tuned` is the shapes of the profile in use.
std::vector<Tensor> make_inputs(const Settings& settings, const Engine& engine, const NamedShapes& tuned,
                                const TensorFiles& files);

/// Fills a tensor from a file of raw bytes. `what` is for errors.
void load_raw(const std::string& path, const std::string& what, const Tensor& tensor);

/// TensorRT's name for the type, as "fp16".
std::string short_type_name(const std::string& name);

}  // namespace ingot::cli::trtexec
