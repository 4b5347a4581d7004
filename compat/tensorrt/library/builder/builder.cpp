#include <algorithm>

#include "builder/precision.hpp"
#include "builder/progress.hpp"
#include "network/lowering.hpp"
#include "runtime/engine.hpp"

namespace nvinfer1::library {
namespace {

void check_requests(const detail::Fallible& builder, const Config& config) {
  require(config.getEngineCapability() == EngineCapability::kSTANDARD && !config.getFlag(BuilderFlag::kSAFETY_SCOPE),
          "Ingot has no safety runtime and no DLA, so it builds only for EngineCapability::kSTANDARD");
  if (config.asks_for_dla()) {
    require(config.getFlag(BuilderFlag::kGPU_FALLBACK), "Ingot does not run on a DLA: set BuilderFlag::kGPU_FALLBACK");
    warn(builder, "Ingot does not run on a DLA, so every layer falls back to the GPU");
  }
  require(!config.getFlag(BuilderFlag::kSTRIP_PLAN),
          "an Ingot engine always holds its weights: clear BuilderFlag::kSTRIP_PLAN");
  require(config.getRuntimePlatform() == RuntimePlatform::kSAME_AS_BUILD,
          "Ingot builds only for RuntimePlatform::kSAME_AS_BUILD");
  if (config.getAlgorithmSelector())
    warn(builder, "Ingot chooses its own kernels, so the algorithm selector is ignored");
  if (config.getFlag(BuilderFlag::kREFIT))
    warn(builder, "Ingot cannot refit an engine, so BuilderFlag::kREFIT is ignored");
}

/// For the dynamic inputs.
ProfileShapes shapes_in(const Profile& profile, const Network& network) {
  ProfileShapes shapes;
  for (const Tensor* input : network.inputs()) {
    const std::optional<Bounds> bounds = profile.bounds_of(input->name);
    require(bounds || is_static(input->shape), "a profile has no shapes for the dynamic input ", quote(input->name));
    if (!bounds) continue;
    for (const Shape& shape : *bounds) {
      const auto fits = [](int64_t given, int64_t own) { return own == INGOT_DYNAMIC || own == given; };
      require(std::ranges::equal(shape, input->shape, fits), "a profile has the shape ", shape_text(shape),
              " for input ", quote(input->name), ", which is ", shape_text(input->shape));
    }
    if (!is_static(input->shape)) shapes[input->name] = *bounds;
  }
  return shapes;
}

/// One call that builds an engine.
class Build {
 public:
  Build(const IBuilder& builder, const Network& network, const Config& config)
      : builder_(builder), network_(network), config_(config), calibrator_(calibrator_for(network, config)) {
    check_requests(builder, config);
    note_.name = network.getName();
    if (network.hasImplicitBatchDimension()) {
      note_.max_batch = builder.getMaxBatchSize();
      require(note_.max_batch > 0, "the largest batch must be positive, but is ", note_.max_batch);
    } else {
      for (const auto& profile : config.profiles) note_.profiles.push_back(shapes_in(*profile, network));
    }
  }

  ingot::Network lower() const { return Lowering(network_, input_sizes()).finish(); }

  Program run() const {
    const std::optional<Gpu> gpu = Gpu::current();
    const ingot::Network lowered = lower();
    ingot::Options options = device_options(gpu, builder_, builder_.getGpuAllocator());
    Phases phases(config_.getProgressMonitor());
    options.on_progress(std::bind_front(&Phases::report, &phases));
    options.note(write_note(note_));
    for (size_t plan = 0; plan < std::max<size_t>(note_.profiles.size(), 1); ++plan) {
      const ProfileShapes none;
      for (const Value& input : lowered.inputs()) {
        const Shape shape = usual_shape(input, note_.profiles.empty() ? none : note_.profiles[plan], note_.max_batch);
        if (is_static(shape)) options.shape(input.name(), shape, plan);
      }
    }
    choose_precision(network_, config_, options);
    const bool calibrates =
        calibrator_ && calibrate_with(*calibrator_, lowered.inputs(), calibration_shapes(lowered), gpu, options);
    const ingot::Engine engine = ingot::Engine::build(lowered, options);
    if (const std::string cache = engine.calibration_cache(); calibrates && !cache.empty()) {
      calibrator_->writeCalibrationCache(cache.data(), cache.size());
    }
    return {engine, gpu};
  }

 private:
  Shape usual_shape(const Value& input, const ProfileShapes& profile, int64_t batch) const {
    if (profile.contains(input.name())) return bound(profile.at(input.name()), OptProfileSelector::kOPT);
    Shape shape = input.shape();
    if (note_.max_batch > 0 && shape.front() == INGOT_DYNAMIC) shape.front() = batch;
    return shape;
  }

  ProfileShapes calibration_profile() const {
    if (calibrator_ && config_.calibration_profile) return shapes_in(*config_.calibration_profile, network_);
    return note_.profiles.empty() ? ProfileShapes() : note_.profiles.front();
  }

  std::vector<Shape> calibration_shapes(const ingot::Network& lowered) const {
    std::vector<Shape> shapes;
    for (const Value& input : lowered.inputs()) {
      shapes.push_back(usual_shape(input, calibration_profile(), calibrator_->getBatchSize()));
    }
    return shapes;
  }

  InputSizes input_sizes() const {
    InputSizes sizes = {std::max<int64_t>(note_.max_batch, 1)};
    sizes.batch_varies =
        note_.max_batch > 1 || (note_.max_batch == 1 && calibrator_ && calibrator_->getBatchSize() != 1);
    std::vector<ProfileShapes> profiles = note_.profiles;
    if (!profiles.empty()) profiles.push_back(calibration_profile());
    for (const Tensor* input : network_.inputs())
      sizes.shapes[input->name] = narrowed(input->name, input->shape, profiles);
    return sizes;
  }

  const IBuilder& builder_;
  const Network& network_;
  const Config& config_;
  IInt8Calibrator* calibrator_;
  Note note_;
};

class Builder final : public Reporting<IBuilder> {
 public:
  Builder(ILogger* logger, int32_t version) : Reporting(logger), version_(version) {}

  INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept override {
    return new Network(*this, version_, flags);
  }
  IBuilderConfig* createBuilderConfig() noexcept override { return new Config; }
  IOptimizationProfile* createOptimizationProfile() noexcept override {
    return profiles_.emplace_back(std::make_shared<Profile>()).get();
  }

  ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return attempt<ICudaEngine*>(*this, nullptr, [&] { return new Engine(*this, build(network, config).run()); });
  }

  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return attempt<IHostMemory*>(*this, nullptr,
                                 [&] { return make_host_memory(build(network, config).run().engine.serialize()); });
  }

  bool buildSerializedNetworkToStream(INetworkDefinition& network, IBuilderConfig& config,
                                      IStreamWriter& writer) noexcept override {
    return attempt(*this, [&] {
      const std::string bytes = build(network, config).run().engine.serialize();
      require(writer.write(bytes.data(), std::ssize(bytes)) == std::ssize(bytes),
              "the stream did not take the whole engine");
    });
  }

  bool isNetworkSupported(const INetworkDefinition& network, const IBuilderConfig& config) const noexcept override {
    return attempt(*this, [&] { build(network, config).lower(); });
  }

  ICudaEngine* buildCudaEngine(INetworkDefinition& network) noexcept override {
    Config config;
    if (getFp16Mode()) config.setFlag(BuilderFlag::kFP16);
    if (getInt8Mode()) config.setFlag(BuilderFlag::kINT8);
    if (getStrictTypeConstraints()) config.setFlag(BuilderFlag::kSTRICT_TYPES);
    if (mFallsBack) config.setFlag(BuilderFlag::kGPU_FALLBACK);
    config.setInt8Calibrator(getInt8Calibrator());
    config.setDefaultDeviceType(getDefaultDeviceType());
    return buildEngineWithConfig(network, config);
  }

 private:
  Build build(const INetworkDefinition& network, const IBuilderConfig& config) const {
    return {*this, static_cast<const Network&>(network), static_cast<const Config&>(config)};
  }

  int32_t version_;
  std::vector<std::shared_ptr<Profile>> profiles_;
};

}  // namespace
}  // namespace nvinfer1::library

void* createInferBuilder_INTERNAL(void* logger, int32_t version) noexcept {
  using namespace nvinfer1;
  return static_cast<IBuilder*>(new library::Builder(library::adopt_logger(logger), version));
}
