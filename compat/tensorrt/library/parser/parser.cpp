#include <NvOnnxParser.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <utility>

#include "parser/model.hpp"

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

class Parser final : public Reporting<nvonnxparser::IParser> {
 public:
  Parser(Network& network, ILogger* logger) : Reporting(logger), network_(network) {}

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return add(or_empty(path), [&] { return bytes_at(model, size); });
  }
  bool parseFromFile(const char* path, int32_t /*verbosity*/) noexcept override {
    return add(or_empty(path), [&] { return read_file(or_empty(path)); });
  }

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
  bool parseModelProto() noexcept override {
    if (!loaded_) return refuse("there is no model: call loadModelProto");
    return add(loaded_->path, [&] { return std::exchange(loaded_, std::nullopt)->bytes; });
  }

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

  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const ParserError* getError(int32_t index) const noexcept override {
    return has_index(errors_, index) ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept override { errors_.clear(); }

  const ITensor* getLayerOutputTensor(const char* node, int64_t index) noexcept override {
    for (const Node* layer : network_.layers()) {
      const OnnxNode* parsed = layer->origin ? layer->origin->node : nullptr;
      if (parsed && parsed->name == or_empty(node) && has_index(layer->outputs, index)) return layer->outputs[index];
    }
    return nullptr;
  }

 private:
  bool add(std::string path, const std::function<std::string()>& read) {
    return attempt(*this, [&] {
      try {
        require(!getFlag(nvonnxparser::OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE),
                "a plugin cannot override one of ONNX's operators: give its node another domain");
        add_model(network_, read(), folder_of(path), std::exchange(initializers_, {}));
      } catch (const ingot::Error& error) {
        const std::string message = path.empty() ? error.what() : text(quote(path), ": ", error.what());
        errors_.emplace_back(error.status(), message);
        throw ingot::Error(error.status(), message);
      }
    });
  }

  struct Loaded {
    std::string bytes;
    std::string path;
  };

  Network& network_;
  std::deque<ParserError> errors_;
  std::optional<Loaded> loaded_;
  std::map<std::string, std::string> initializers_;
  Shape subgraph_;
};

}  // namespace
}  // namespace nvinfer1::library

void* createNvOnnxParser_INTERNAL(void* network, void* logger, int32_t /*version*/) noexcept {
  using namespace nvinfer1;
  auto& own = static_cast<library::Network&>(*static_cast<INetworkDefinition*>(network));
  return static_cast<nvonnxparser::IParser*>(new library::Parser(own, static_cast<ILogger*>(logger)));
}
