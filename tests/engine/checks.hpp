#pragma once

#include <gmock/gmock.h>

#include "base/scratch_folder.hpp"
#include "engine/fake_device.hpp"
#include "engine/runtime/context.hpp"

namespace ingot {

/// Two layers with a dynamic batch `n`: from "x", f32[n, 8], to "y", f32[n, 4].
extern const std::string_view two_layers;

Tensor floats(const Ints& shape, const std::vector<double>& values);
/// Arbitrary small values.
Tensor ramp(const Ints& shape);
Tensor number(DType dtype, int64_t value);
std::vector<double> numbers_in(const Tensor& tensor);

/// From a graph in the text form.
Engine engine_on(const std::shared_ptr<Device>& device, std::string_view source, const BuildOptions& options = {},
                 const Log& log = {});
std::string bytes_of(const Engine& engine);
SharedBytes borrow(std::string_view bytes);

void expect_near(const std::vector<Tensor>& found, const std::vector<Tensor>& expected);
std::vector<Tensor> reference_results(std::string_view source, const std::vector<Tensor>& inputs);

/// Expects the reference's results from each list of inputs in turn, with one context for each of: the CPU, a fake GPU,
/// one that leaves `declined` to the host, and each of those after a save and a load.
void expect_runs_everywhere(std::string_view source, const std::vector<std::vector<Tensor>>& runs,
                            const std::string& declined = "elementwise");

/// Keeps what is logged, verbose lines aside.
struct LogBook {
  std::vector<std::string> lines;

  Log log();
};

}  // namespace ingot
