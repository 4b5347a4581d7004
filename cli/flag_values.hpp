#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arguments.hpp"

// The small grammars of the flags' values.
namespace ingot::cli {

bool is_number(std::string_view word);
bool is_device(std::string_view word);
bool is_target(std::string_view word);
bool is_layer_precision(std::string_view word);
bool is_method(std::string_view word);

/// Reads "1x3x224x224". No sizes at all are a scalar's.
std::optional<std::vector<int64_t>> parse_sizes(std::string_view word);

/// Reads "1024:128" or "1024:128x8".
std::optional<GenerationWork> parse_generation(std::string_view word);

/// Gives nothing unless the number is finite.
std::optional<double> parse_real(std::string_view word);

/// Gives nothing for a negative number either.
std::optional<double> parse_magnitude(std::string_view word);

/// Gives what stands before and after the last '=', since a name may hold others.
std::pair<std::string, std::string> split_setting(std::string_view word);

}  // namespace ingot::cli
