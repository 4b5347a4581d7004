#include "runtime/engine.hpp"

#include <algorithm>

namespace nvinfer1::library {
namespace {

class Inspector final : public Reporting<IEngineInspector> {
 public:
  explicit Inspector(const Engine& engine)
      : Reporting(engine),
        kernels_(read_kernels(engine.program()->engine.describe())),
        json_(write_layers(kernels_, engine, engine.program()->release)) {
    lines_ = "Layers:\n";
    for (const Kernel& kernel : kernels_) lines_ += kernel.name + '\n';
    lines_ += "\nBindings:\n";
    for (const std::string& name : engine.program()->binding_names) lines_ += name + '\n';
  }

  const char* getLayerInformation(int32_t layer, LayerInformationFormat format) const noexcept override {
    if (!has_index(kernels_, layer)) return nullptr;
    return (format == LayerInformationFormat::kJSON ? kernels_[layer].json : kernels_[layer].name).c_str();
  }
  const char* getEngineInformation(LayerInformationFormat format) const noexcept override {
    return (format == LayerInformationFormat::kJSON ? json_ : lines_).c_str();
  }

 private:
  std::vector<Kernel> kernels_;
  std::string json_;
  std::string lines_;
};

class Runtime final : public Reporting<IRuntime> {
 public:
  Runtime(ILogger* logger, int release) : Reporting(logger), release_(release) {}

  ICudaEngine* deserializeCudaEngine(const void* data, size_t size, IPluginFactory*) noexcept override {
    return attempt<ICudaEngine*>(*this, nullptr, [&] { return load(data, size); });
  }

  ICudaEngine* deserializeCudaEngine(IStreamReader& reader) noexcept override {
    return load_pieces([&](void* piece, int64_t size) { return reader.read(piece, size); });
  }

  ICudaEngine* deserializeCudaEngine(IStreamReaderV2& reader) noexcept override {
    return load_pieces([&](void* piece, int64_t size) { return reader.read(piece, size, nullptr); });
  }

 private:
  ICudaEngine* load_pieces(const std::function<int64_t(void*, int64_t)>& read) const noexcept {
    return attempt<ICudaEngine*>(*this, nullptr, [&] {
      std::string bytes;
      std::string piece(1 << 20, '\0');
      for (int64_t size = 0; (size = read(piece.data(), std::ssize(piece))) > 0;) bytes.append(piece, 0, size);
      return load(bytes.data(), bytes.size());
    });
  }

  ICudaEngine* load(const void* data, size_t size) const {
    if (getDLACore() >= 0)
      warn(*this, text("Ingot does not run on a DLA, so the engine uses the GPU, not core ", getDLACore()));
    const std::optional<Gpu> gpu = Gpu::current();
    Program program(ingot::Engine::load_memory(data, size, device_options(gpu, *this, getGpuAllocator())), gpu,
                    release_);
    if (release_ < 10) check_for_int64(program);
    return new Engine(*this, std::move(program));
  }

  /// An engine that was built for no release keeps its model's types, which the program may well know.
  void check_for_int64(const Program& program) const {
    const auto wide = std::ranges::find(program.ports, DataType::kINT64, &Port::type);
    if (wide == program.ports.end()) return;
    const std::string message =
        text("the engine's tensor ", quote(wide->name), " is int64, where a program for release ", release_,
             " has int32: build it again with INGOT_TENSORRT_VERSION=", release_, " set for trtexec or Python");
    require(program.note.release < 10, message);
    warn(*this, message);
  }

  int release_;
};

}  // namespace

IHostMemory* Engine::serializeWithConfig(const ISerializationConfig& config) const noexcept {
  const bool strips_weights = config.getFlag(SerializationFlag::kEXCLUDE_WEIGHTS);
  return attempt<IHostMemory*>(*this, nullptr, [&] { return make_host_memory(program_->serialize(strips_weights)); });
}

IEngineInspector* Engine::createEngineInspector() const noexcept {
  return attempt<IEngineInspector*>(*this, nullptr, [&] { return new Inspector(*this); });
}

int64_t Engine::getEngineStat(EngineStat which) const noexcept {
  if (which != EngineStat::kTOTAL_WEIGHTS_SIZE) return -1;
  return attempt(*this, int64_t{-1}, [&] { return read_weight_bytes(program_->engine.describe()); });
}

int32_t Engine::getNbLayers() const noexcept {
  return attempt(*this, 0, [&] { return static_cast<int32_t>(read_kernels(program_->engine.describe()).size()); });
}

IExecutionContext* Engine::createExecutionContext(ExecutionContextAllocationStrategy) noexcept {
  return attempt<IExecutionContext*>(*this, nullptr, [&] { return make_context(*this); });
}

size_t Engine::getDeviceMemorySize() const noexcept {
  return attempt(*this, size_t{0}, [&] { return program_->arena_bytes(); });
}

TensorIOMode Engine::getTensorIOMode(const char* name) const noexcept {
  const Port* port = program_->find(name);
  return !port ? TensorIOMode::kNONE : port->is_input ? TensorIOMode::kINPUT : TensorIOMode::kOUTPUT;
}

DataType Engine::getTensorDataType(const char* name) const noexcept {
  return attempt(*this, DataType::kFLOAT, [&] { return program_->port(name).type; });
}

int32_t Engine::getTensorBytesPerComponent(const char* name, int32_t /*profile*/) const noexcept {
  return attempt(*this, 0, [&] { return static_cast<int32_t>(bytes_of(program_->port(name).type, {})); });
}

TensorLocation Engine::getTensorLocation(const char* name) const noexcept {
  const Port* port = program_->find(name);
  return port && port->is_on_host ? TensorLocation::kHOST : TensorLocation::kDEVICE;
}

bool Engine::isShapeInferenceIO(const char* name) const noexcept {
  const Port* port = program_->find(name);
  return port && port->holds_sizes;
}

const Shape* Engine::profile_values(const char* name, int32_t profile, OptProfileSelector which) const {
  const Port* port = program_->find(name);
  const Bounds* bounds = port ? program_->values(*port, profile) : nullptr;
  return bounds ? &bound(*bounds, which) : nullptr;
}

const int32_t* Engine::getProfileTensorValues(const char* name, int32_t profile,
                                              OptProfileSelector which) const noexcept {
  const Shape* values = profile_values(name, profile, which);
  return values ? program_->narrow_values.at(values).data() : nullptr;
}

const int64_t* Engine::getProfileTensorValuesV2(const char* name, int32_t profile,
                                                OptProfileSelector which) const noexcept {
  const Shape* values = profile_values(name, profile, which);
  return values ? values->data() : nullptr;
}

const char* Engine::getAliasedInputTensor(const char* output) const noexcept {
  const auto found = program_->note.aliases.find(or_empty(output));
  return found == program_->note.aliases.end() ? nullptr : found->second.c_str();
}

int32_t Engine::getBindingIndex(const char* name) const noexcept {
  const std::vector<std::string>& names = program_->binding_names;
  const auto found = std::ranges::find(names, or_empty(name));
  return found == names.end() ? -1 : static_cast<int32_t>(found - names.begin());
}

Dims Engine::shape(const char* name) const noexcept {
  return attempt(*this, no_dims, [&] { return dims_of(program_->port(name).shape); });
}

Dims Engine::profileShape(const char* name, int32_t profile, OptProfileSelector which) const noexcept {
  return attempt(*this, no_dims, [&] {
    const Port& port = program_->port(name);
    require(port.is_input, "only an input has a profile, and ", quote(port.name), " is an output");
    if (const Bounds* bounds = program_->bounds(port, profile)) return dims_of(bound(*bounds, which));
    return dims_of(is_static(port.shape) ? port.shape : program_->engine.default_shape(port.index));
  });
}

}  // namespace nvinfer1::library

void* createInferRuntime_INTERNAL(void* logger, int32_t version) noexcept {
  using namespace nvinfer1;
  return static_cast<IRuntime*>(new library::Runtime(library::adopt_logger(logger), library::release_of(version)));
}
