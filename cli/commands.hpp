#pragma once

#include "arguments.hpp"

// Each prints its results to stdout, and throws one message if it cannot do its work.
namespace ingot::cli {

ExitStatus build(const Arguments& arguments);
ExitStatus refit(const Arguments& arguments);
ExitStatus run(const Arguments& arguments);
ExitStatus bench(const Arguments& arguments);
ExitStatus bench_generation(const Arguments& arguments);
ExitStatus verify(const Arguments& arguments);
ExitStatus inspect(const Arguments& arguments);
ExitStatus doctor(const Arguments& arguments);

}  // namespace ingot::cli
