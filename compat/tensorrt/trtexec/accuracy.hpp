#pragma once

#include <ingot/ingot.hpp>

#include "settings.hpp"

namespace ingot::cli::trtexec {

/// Runs each pair's inputs, and prints how far the outputs are from its references. Throws if one is too far.
void check_accuracy(const Settings& settings, const Engine& engine, const NamedShapes& tuned);

}  // namespace ingot::cli::trtexec
