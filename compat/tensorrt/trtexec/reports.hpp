#pragma once

#include "timing.hpp"

// What scripts parse: trtexec's lines, and its JSON files.
namespace ingot::cli::trtexec {

void report_times(const Trace& trace, const Settings& settings);
void report_outputs(const std::vector<Value>& ports, const std::vector<Tensor>& outputs, const Report& report);
/// Writes a file for each tensor into the working folder. `role` is "input" or "output".
void write_raw_bindings(const std::vector<Value>& ports, const std::vector<Tensor>& tensors, std::string_view role);

/// Times each kernel in `runs` runs.
void report_profile(const Engine& engine, const std::vector<Tensor>& inputs, int runs, const Report& report);
void report_layers(const Engine& engine, const std::vector<Tensor>& inputs, LayerDetail detail, const Report& report);

/// As "1x3x224x224".
std::string dimensions_text(const Shape& shape, std::string_view separator = "x");

}  // namespace ingot::cli::trtexec
