#pragma once

#include <ingot/ingot.hpp>

#include "settings.hpp"

// From the flags to a network and the options to build it with.
namespace ingot::cli::trtexec {

/// Each library holds plugins compiled against Ingot's NvInfer.h, or Ingot's own custom operators.
void load_plugins(const std::vector<std::string>& paths);

/// With the types that --inputIOFormats and --outputIOFormats ask for.
Network read_network(const Settings& settings);

void choose_precision(const Settings& settings, const Network& network, Options& options);

}  // namespace ingot::cli::trtexec
