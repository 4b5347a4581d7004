#pragma once

#include <string>
#include <vector>

namespace ingot::cli {

/// For files that each hold one array with no name: the position among `inputs` of the one that each file fills.
/// A file that is named after an input fills that one, and the others fill the rest in order. A file for which no
/// input is left gets `inputs.size()`.
std::vector<size_t> inputs_for_files(const std::vector<std::string>& files, const std::vector<std::string>& inputs);

/// The same, if every file is named after an input of its own; else nothing.
std::vector<size_t> inputs_named_by(const std::vector<std::string>& files, const std::vector<std::string>& inputs);

}  // namespace ingot::cli
