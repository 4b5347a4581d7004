#include <NvOnnxParser.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <utility>

#include "parser/model.hpp"
#include "runtime/refitter.hpp"

namespace nvinfer1::library {
namespace {

std::string read_file(const std::string& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  require(!error, "cannot read it: ", error.message());
  std::string bytes(size, '\0');
  require(!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)).fail(), "cannot read it");
  return bytes;
}

std::string bytes_at(const void* data, size_t size) {
  return data ? std::string(static_cast<const char*>(data), size) : "";
}

std::string folder_of(const std::string& path) {
  return path.empty() ? "" : std::filesystem::absolute(path).parent_path().string();
}

class ParserError final : public nvonnxparser::IParserError {
 public:
  ParserError(ingot_status status, std::string message) : status_(status), message_(std::move(message)) {}

  nvonnxparser::ErrorCode code() const noexcept override {
    using Code = nvonnxparser::ErrorCode;
    return status_ == INGOT_ERROR_UNSUPPORTED ? Code::kUNSUPPORTED_NODE : Code::kINVALID_GRAPH;
  }
  const char* desc() const noexcept override { return message_.c_str(); }

 private:
  ingot_status status_;
  std::string message_;
};

/// Gets a model from a file, from memory or in pieces, and keeps the errors.
template <typename Interface>
class Reader : public Reporting<Interface> {
 public:
  bool loadModelProto(const void* model, size_t size, const char* path) noexcept override {
    return attempt(*this, [&] {
      require(!loaded_, "a model is loaded already");
      loaded_ = {bytes_at(model, size), or_empty(path)};
    });
  }
  bool loadInitializer(const char* name, const void* data, size_t size) noexcept override {
    return attempt(*this, [&] {
      require(loaded_ && name && data, "an initializer needs a name, data, and a model from loadModelProto");
      initializers_[name] = bytes_at(data, size);
    });
  }

  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const ParserError* getError(int32_t index) const noexcept override {
    return has_index(errors_, index) ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept override { errors_.clear(); }

 protected:
  using Initializers = std::map<std::string, std::string>;

  explicit Reader(ILogger* logger) : Reporting<Interface>(logger) {}

  bool from_memory(const void* model, size_t size, const char* path) {
    return from(or_empty(path), [&] { return bytes_at(model, size); });
  }
  bool from_file(const char* path) {
    return from(or_empty(path), [&] { return read_file(or_empty(path)); });
  }
  bool from_loaded() {
    if (!loaded_) return this->refuse("there is no model: call loadModelProto");
    return from(loaded_->path, [&] { return std::exchange(loaded_, std::nullopt)->bytes; });
  }

 private:
  struct Loaded {
    std::string bytes;
    std::string path;
  };

  virtual void use(std::string bytes, const std::string& folder, const Initializers& initializers) = 0;

  bool from(std::string path, const std::function<std::string()>& read) {
    return attempt(*this, [&] {
      try {
        use(read(), folder_of(path), std::exchange(initializers_, {}));
      } catch (const ingot::Error& error) {
        const std::string message = path.empty() ? error.what() : text(quote(path), ": ", error.what());
        errors_.emplace_back(error.status(), message);
        throw ingot::Error(error.status(), message);
      }
    });
  }

  std::deque<ParserError> errors_;
  std::optional<Loaded> loaded_;
  Initializers initializers_;
};

class ParserRefitter final : public Reader<nvonnxparser::IParserRefitter> {
 public:
  ParserRefitter(Refitter& refitter, ILogger* logger) : Reader(logger), refitter_(refitter) {}

  bool refitFromBytes(const void* model, size_t size, const char* path) noexcept override {
    return from_memory(model, size, path);
  }
  bool refitFromFile(const char* path) noexcept override { return from_file(path); }
  bool refitModelProto() noexcept override { return from_loaded(); }

 private:
  void use(std::string bytes, const std::string& folder, const Initializers& initializers) override {
    refitter_.set_from_model(bytes, folder, initializers);
  }

  Refitter& refitter_;
};

class Parser final : public Reader<nvonnxparser::IParser> {
 public:
  Parser(Network& network, ILogger* logger) : Reader(logger), network_(network) {}

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return from_memory(model, size, path);
  }
  bool parseFromFile(const char* path, int32_t /*verbosity*/) noexcept override { return from_file(path); }
  bool parseModelProto() noexcept override { return from_loaded(); }

  bool supportsModelV2(const void* model, size_t size, const char* path) noexcept override {
    subgraph_.clear();
    if (!parse(model, size, path)) return false;
    subgraph_.resize(OnnxFile({static_cast<const char*>(model), size}).nodes.size());
    std::iota(subgraph_.begin(), subgraph_.end(), 0);
    return true;
  }
  int64_t getNbSubgraphs() noexcept override { return subgraph_.empty() ? 0 : 1; }
  int64_t* getSubgraphNodes(int64_t index, int64_t& count) noexcept override {
    count = index == 0 ? std::ssize(subgraph_) : 0;
    return subgraph_.data();
  }

  bool supportsOperator(const char* type) const noexcept override {
    // With no inputs, an operator that Ingot has is merely invalid.
    try {
      ingot::Network().add(or_empty(type), {});
      return true;
    } catch (const ingot::Error& error) {
      return error.status() != INGOT_ERROR_UNSUPPORTED;
    }
  }

  const ITensor* getLayerOutputTensor(const char* node, int64_t index) noexcept override {
    for (const Node* layer : network_.layers()) {
      const OnnxNode* parsed = layer->origin ? layer->origin->node : nullptr;
      if (parsed && parsed->name == or_empty(node) && has_index(layer->outputs, index)) return layer->outputs[index];
    }
    return nullptr;
  }

 private:
  void use(std::string bytes, const std::string& folder, const Initializers& initializers) override {
    require(!getFlag(nvonnxparser::OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE),
            "a plugin cannot override one of ONNX's operators: give its node another domain");
    add_model(network_, std::move(bytes), folder, initializers);
  }

  Network& network_;
  Shape subgraph_;
};

}  // namespace
}  // namespace nvinfer1::library

void* createNvOnnxParser_INTERNAL(void* network, void* logger, int32_t /*version*/) noexcept {
  using namespace nvinfer1;
  auto& own = static_cast<library::Network&>(*static_cast<INetworkDefinition*>(network));
  return static_cast<nvonnxparser::IParser*>(new library::Parser(own, static_cast<ILogger*>(logger)));
}

void* createNvOnnxParserRefitter_INTERNAL(void* refitter, void* logger, int32_t /*version*/) noexcept {
  using namespace nvinfer1;
  auto& own = static_cast<library::Refitter&>(*static_cast<IRefitter*>(refitter));
  return static_cast<nvonnxparser::IParserRefitter*>(new library::ParserRefitter(own, static_cast<ILogger*>(logger)));
}
