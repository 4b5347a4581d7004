#pragma once

#include <NvInfer.h>
#include <gmock/gmock.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

// The tests are programs for TensorRT 8.6, and run on the GPU if there is one.
namespace compat {

using namespace nvinfer1;
using testing::ElementsAre;
using testing::HasSubstr;

using Floats = std::vector<float>;
using Sizes = std::vector<int>;

inline constexpr uint32_t implicit_batch = 0;
inline constexpr uint32_t explicit_batch = 1U << static_cast<int>(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH);

Dims dims(const Sizes& sizes);
Sizes sizes_of(const Dims& dims);
int count_of(const Dims& dims);
/// From 1 up.
Floats counting(int count);
/// Between -1 and 1, and different for each seed.
Floats wave(int count, int seed);
Floats joined(Floats first, const Floats& second);

inline auto near(const Floats& expected, float tolerance = 1e-5F) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

class Log final : public ILogger {
 public:
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) errors += std::string(message) + '\n';
    if (severity == Severity::kWARNING) warnings += std::string(message) + '\n';
  }

  std::string errors;
  std::string warnings;
};

/// Memory that the host and the engine's device can both use.
class Buffer {
 public:
  explicit Buffer(size_t bytes);
  /// Of floats or int32.
  explicit Buffer(const Floats& values, DataType type = DataType::kFLOAT);

  void* data() const { return memory_.get(); }
  Floats read(int count, DataType type = DataType::kFLOAT) const;

 private:
  std::shared_ptr<void> memory_;
};

/// Runs on the shapes that the context has, and gives the outputs.
std::vector<Floats> execute(IExecutionContext& context, const std::vector<Floats>& inputs, int batch = 1);

/// A builder for batches of up to 3, its network, and a configuration for plain FP32.
struct Rig {
  explicit Rig(uint32_t flags);

  /// They last as long as the rig.
  Weights weights(const Floats& values);
  ITensor& input(const Sizes& sizes, DataType type = DataType::kFLOAT);
  ITensor& constant(const Sizes& sizes, const Floats& values);
  ITensor& integers(const Sizes& sizes, const std::vector<int32_t>& values);
  void add_profile(const char* input, const Sizes& min, const Sizes& opt, const Sizes& max);
  void mark(ILayer* layer);

  /// By way of its serialised form. Throws with the log if that fails.
  std::unique_ptr<ICudaEngine> build();
  std::vector<Floats> run(const std::vector<Floats>& inputs, int batch = 1);
  /// What a build that must fail logs.
  std::string refusal();

  Log log;
  std::unique_ptr<IBuilder> builder{createInferBuilder(log)};
  std::unique_ptr<IBuilderConfig> config{builder->createBuilderConfig()};
  std::unique_ptr<INetworkDefinition> network;

 private:
  std::deque<Floats> floats_;
  std::deque<std::vector<int32_t>> integers_;
};

}  // namespace compat
