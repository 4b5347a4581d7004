#pragma once

#include <algorithm>
#include <ingot/ingot.hpp>
#include <optional>
#include <vector>

#include "common/descriptions.hpp"
#include "common/device.hpp"

namespace ingot::integrations {

/// A context with device memory of its own for outputs. It serves one thread at a time.
class Runner {
 public:
  Runner(const Engine& engine, Device device, Options::Log log)
      : context_(engine),
        staged_(engine.outputs().size(), Buffer(device)),
        staged_shapes_(staged_.size()),
        depends_on_data_(squeezed_outputs(engine)) {
    context_.on_log(std::move(log));
    context_.set_output_allocator([this](size_t output, const Shape& shape, size_t bytes) {
      staged_shapes_[output] = shape;
      return staged_[output].resize(bytes);
    });
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  /// Runs go through `execute`, never `enqueue`: a host has to learn of a failure from the run that met it.
  Context& context() { return context_; }
  /// For the input shapes now set, or nothing if only the run tells. Ask before each run, or before none.
  std::optional<Shape> shape_before_run(size_t output) {
    Shape shape = context_.output_shape(output);
    // This is remembered, since after a run the context gives that run's sizes.
    if (std::ranges::count(shape, INGOT_DYNAMIC) > 0) depends_on_data_[output] = true;
    return depends_on_data_[output] ? std::nullopt : std::optional(std::move(shape));
  }
  /// An output of the last run for which null was given.
  const Buffer& staged(size_t output) const { return staged_[output]; }
  const Shape& staged_shape(size_t output) const { return staged_shapes_[output]; }

 private:
  Context context_;
  std::vector<Buffer> staged_;
  std::vector<Shape> staged_shapes_;
  std::vector<bool> depends_on_data_;
};

}  // namespace ingot::integrations
