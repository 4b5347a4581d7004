#include "engine/accuracy/accuracy.hpp"

namespace ingot {

void optimize_accurately(const Graph& imported, const BuildOptions& options, Blueprint& blueprint, const Log& log) {
  if (options.precision == Precision::int8 || options.precision == Precision::fp8) {
    log.write(Severity::warning, "{} is not placed yet, so this engine is fp16", name_of(options.precision));
  }
  blueprint.portable = optimize(imported, options.precision, log);
}

}  // namespace ingot
