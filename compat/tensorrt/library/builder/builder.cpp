#include <algorithm>
#include <ranges>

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
  require(config.getRuntimePlatform() == RuntimePlatform::kSAME_AS_BUILD,
          "Ingot builds only for RuntimePlatform::kSAME_AS_BUILD");
  if (config.getAlgorithmSelector())
    warn(builder, "Ingot chooses its own kernels, so the algorithm selector is ignored");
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

/// For the inputs that are shape tensors.
ProfileShapes values_in(const Profile& profile, const Network& network) {
  ProfileShapes values;
  for (const Tensor* input : network.inputs()) {
    const std::optional<Bounds> bounds = profile.values_of(input->name);
    if (!bounds) continue;
    const bool is_integer = input->type == DataType::kINT32 || input->type == DataType::kINT64;
    if (is_integer && is_static(input->shape) && count_of(input->shape) == std::ssize(bounds->front())) {
      values[input->name] = *bounds;
      continue;
    }
    require(!input->isShapeTensor(), "a profile has ", bounds->front().size(), " values for input ", quote(input->name),
            ", which is ", shape_text(input->shape));
    warn(network,
         text("Input ", quote(input->name), " is not a shape tensor, so a profile's values for it are ignored"));
  }
  return values;
}

Note note_for(const IBuilder& builder, const Network& network, const Config& config) {
  Note note = {network.getName(), network.release()};
  if (network.hasImplicitBatchDimension()) {
    note.max_batch = builder.getMaxBatchSize();
    require(note.max_batch > 0, "the largest batch must be positive, but is ", note.max_batch);
  } else {
    for (const auto& profile : config.profiles) {
      note.profiles.push_back(shapes_in(*profile, network));
      note.values.push_back(values_in(*profile, network));
      require(std::ranges::equal(std::views::keys(note.values.back()), std::views::keys(note.values.front())),
              "every profile must have values for the same shape tensors");
    }
  }
  for (const Tensor* input : network.inputs()) {
    if (input->location == TensorLocation::kHOST) note.on_host.push_back(input->name);
  }
  for (const Tensor* output : network.outputs()) {
    if (output->is_for_shapes) note.on_host.push_back(output->name);
    const Node* layer = output->producer;
    if (layer && layer->kind == LayerType::kKVCACHE_UPDATE && layer->inputs[0] && layer->inputs[0]->isNetworkInput()) {
      note.aliases[output->name] = layer->inputs[0]->name;
    }
  }
  if (config.refittable() != Refittable::none) note.roles = network.weights_uses();
  return note;
}

/// One call that builds an engine.
class Build {
 public:
  Build(const IBuilder& builder, const Network& network, const Config& config)
      : builder_(builder),
        network_(network),
        config_(config),
        calibrator_(calibrator_for(network, config)),
        note_(note_for(builder, network, config)) {
    check_requests(builder, config);
  }

  /// With no scales, INT8 inputs and outputs are floats.
  ingot::Network lower(std::optional<std::map<std::string, float>> scales) const {
    InputSizes sizes = input_sizes();
    sizes.scales = std::move(scales);
    return Lowering(network_, sizes).finish();
  }

  Program run() const {
    const std::optional<Gpu> gpu = Gpu::current();
    std::string cache = calibrator_ ? cache_of(*calibrator_) : "";
    if (calibrator_ && cache.empty()) {
      // A calibrator gives floats even for an INT8 input, so an engine that has one is built again from the cache.
      const ingot::Engine engine = build(lower(std::nullopt), cache, gpu, true);
      cache = engine.calibration_cache();
      if (!cache.empty()) calibrator_->writeCalibrationCache(cache.data(), cache.size());
      if (port_scales(network_, cache).empty()) return {engine, gpu, network_.release()};
    }
    return {build(lower(port_scales(network_, cache)), cache, gpu, false), gpu, network_.release()};
  }

  std::string plan() const { return run().serialize(config_.strips_weights()); }

 private:
  ingot::Engine build(const ingot::Network& lowered, const std::string& cache, const std::optional<Gpu>& gpu,
                      bool calibrates) const {
    ingot::Options options = device_options(gpu, builder_, builder_.getGpuAllocator());
    Phases phases(config_.getProgressMonitor());
    options.on_progress(std::bind_front(&Phases::report, &phases));
    const int level = config_.getBuilderOptimizationLevel();
    options.tuning(level == 0 ? "none" : level <= 3 ? "quick" : "full");
    options.note(write_note(note_));
    for (size_t plan = 0; plan < std::max<size_t>(note_.profiles.size(), 1); ++plan) {
      const ProfileShapes none;
      for (const Value& input : lowered.inputs()) {
        const Shape shape = usual_shape(input, note_.profiles.empty() ? none : note_.profiles[plan], note_.max_batch);
        if (is_static(shape)) options.shape(input.name(), shape, plan);
      }
    }
    choose_precision(network_, config_, lowered, cache, options);
    if (calibrates) calibrate_with(*calibrator_, lowered.inputs(), calibration_shapes(lowered), gpu, options);
    return ingot::Engine::build(lowered, options);
  }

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
    sizes.refittable = config_.refittable();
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
  Builder(ILogger* logger, int release) : Reporting(logger), release_(release) {}

  INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept override {
    return new Network(*this, release_, flags);
  }
  IBuilderConfig* createBuilderConfig() noexcept override { return new Config; }
  IOptimizationProfile* createOptimizationProfile() noexcept override {
    return profiles_.emplace_back(std::make_shared<Profile>()).get();
  }

  ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return attempt<ICudaEngine*>(*this, nullptr, [&] { return new Engine(*this, build(network, config).run()); });
  }

  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return attempt<IHostMemory*>(*this, nullptr, [&] { return make_host_memory(build(network, config).plan()); });
  }

  bool buildSerializedNetworkToStream(INetworkDefinition& network, IBuilderConfig& config,
                                      IStreamWriter& writer) noexcept override {
    return attempt(*this, [&] {
      const std::string bytes = build(network, config).plan();
      require(writer.write(bytes.data(), std::ssize(bytes)) == std::ssize(bytes),
              "the stream did not take the whole engine");
    });
  }

  bool isNetworkSupported(const INetworkDefinition& network, const IBuilderConfig& config) const noexcept override {
    return attempt(*this, [&] { build(network, config).lower(std::nullopt); });
  }

  void reset() noexcept override {
    mMaxBatchSize = mMaxThreads = 1;
    mFp16Mode = mInt8Mode = mStrictTypeConstraints = mRefittable = mFallsBack = false;
    mGpuAllocator = nullptr;
    mInt8Calibrator = nullptr;
    mDefaultDeviceType = DeviceType::kGPU;
  }

  ICudaEngine* buildCudaEngine(INetworkDefinition& network) noexcept override {
    Config config;
    if (getFp16Mode()) config.setFlag(BuilderFlag::kFP16);
    if (getInt8Mode()) config.setFlag(BuilderFlag::kINT8);
    if (getStrictTypeConstraints()) config.setFlag(BuilderFlag::kSTRICT_TYPES);
    if (getRefittable()) config.setFlag(BuilderFlag::kREFIT);
    if (mFallsBack) config.setFlag(BuilderFlag::kGPU_FALLBACK);
    config.setInt8Calibrator(getInt8Calibrator());
    config.setDefaultDeviceType(getDefaultDeviceType());
    return buildEngineWithConfig(network, config);
  }

 private:
  Build build(const INetworkDefinition& network, const IBuilderConfig& config) const {
    return {*this, static_cast<const Network&>(network), static_cast<const Config&>(config)};
  }

  int release_;
  std::vector<std::shared_ptr<Profile>> profiles_;
};

}  // namespace
}  // namespace nvinfer1::library

void* createInferBuilder_INTERNAL(void* logger, int32_t version) noexcept {
  using namespace nvinfer1;
  return static_cast<IBuilder*>(new library::Builder(library::adopt_logger(logger), library::release_of(version)));
}
