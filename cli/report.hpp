#pragma once

#include <string>

#include "descriptions.hpp"

namespace ingot::cli {

/// One HTML page that needs no other file and runs no script: where the time goes, a roofline, and what was fused.
std::string html_report(const Benchmark& benchmark);

}  // namespace ingot::cli
