#include <NvOnnxParser.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "descriptions.hpp"
#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

struct Likeness {
  LayerType kind;
  /// Between spaces. For activations and pools, the place in the list is the enumerator.
  std::string_view types;
};

constexpr Likeness likenesses[] = {
    {LayerType::kACTIVATION, "Relu Sigmoid Tanh LeakyRelu Elu Selu Softsign Softplus Clip HardSigmoid"},
    {LayerType::kPOOLING, "MaxPool AveragePool"},
    {LayerType::kCAST, "Cast"},
    {LayerType::kCONCATENATION, "Concat"},
    {LayerType::kCONSTANT, "Constant"},
    {LayerType::kCONVOLUTION, "Conv"},
    {LayerType::kDECONVOLUTION, "ConvTranspose"},
    {LayerType::kDEQUANTIZE, "DequantizeLinear"},
    {LayerType::kELEMENTWISE, "Add Mul Max Min Sub Div Pow And Or Xor Equal Greater Less Sum"},
    {LayerType::kGATHER, "Gather GatherElements GatherND"},
    {LayerType::kIDENTITY, "Identity"},
    {LayerType::kMATRIX_MULTIPLY, "MatMul Gemm"},
    {LayerType::kNORMALIZATION, "LayerNormalization GroupNormalization InstanceNormalization"},
    {LayerType::kQUANTIZE, "QuantizeLinear"},
    {LayerType::kREDUCE, "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean GlobalAveragePool GlobalMaxPool"},
    {LayerType::kRESIZE, "Resize Upsample"},
    {LayerType::kSCALE, "BatchNormalization"},
    {LayerType::kSELECT, "Where"},
    {LayerType::kSHAPE, "Shape"},
    {LayerType::kSHUFFLE, "Reshape Transpose Flatten Squeeze Unsqueeze"},
    {LayerType::kSLICE, "Slice Split"},
    {LayerType::kSOFTMAX, "Softmax"},
    {LayerType::kTOPK, "TopK ArgMax ArgMin"},
    {LayerType::kUNARY, "Exp Log Sqrt Reciprocal Abs Neg Sin Cos Ceil Floor Erf Not"},
};

/// The kind, and the type's place in its list.
std::pair<LayerType, int> likeness_of(const std::string& type) {
  for (const auto& [kind, types] : likenesses) {
    std::istringstream words{std::string(types)};
    int place = 0;
    for (std::string word; words >> word; ++place) {
      if (word == type) return {kind, place};
    }
  }
  return {LayerType::kONNX_NODE, 0};
}

using TensorsByName = std::map<std::string, Tensor*>;

/// Weights are not tensors of the network, and so are left out.
std::vector<Tensor*> tensors_named(const std::vector<std::string>& names, const TensorsByName& tensors) {
  std::vector<Tensor*> found;
  for (const std::string& name : names) {
    if (tensors.contains(name)) found.push_back(tensors.at(name));
  }
  return found;
}

void add_likeness(Network& network, const ParsedNode& parsed, const TensorsByName& tensors) {
  const auto [kind, place] = likeness_of(parsed.type);
  Node& node = network.add_node(kind, kind_of(kind).make(), tensors_named(parsed.inputs, tensors));
  node.outputs = tensors_named(parsed.outputs, tensors);
  if (kind == LayerType::kPOOLING) static_cast<IPoolingLayer&>(*node.layer).setPoolingType(PoolingType{place});
  if (kind == LayerType::kACTIVATION)
    static_cast<IActivationLayer&>(*node.layer).setActivationType(ActivationType{place});
  node.origin = node.label = parsed.name;
}

DataType port_type(const Network& network, const Value& port) {
  if (port.type() == INGOT_FLOAT64) return DataType::kFLOAT;
  return port.type() == INGOT_INT64 && !network.has_int64() ? DataType::kINT32 : tensorrt_type(port.type());
}

/// The model is parsed here to check it and list what is in it, and again in each lowering.
void add_model(Network& network, std::string bytes, const std::string& folder) {
  ingot::Network parsed;
  parsed.parse_memory(bytes.data(), bytes.size(), folder);
  network.make_batch_explicit();
  auto model = std::make_unique<OnnxModel>(OnnxModel{std::move(bytes), folder});

  TensorsByName tensors;
  std::vector<Tensor*> inputs;
  for (const Value& port : parsed.inputs()) {
    Tensor* input = network.addInput(port.name().c_str(), port_type(network, port), dims_of(port.shape()));
    require(input, "the network cannot take the model's input ", quote(port.name()));
    for (int32_t axis = 0; axis < rank_of(port); ++axis) {
      if (input->shape[axis] == INGOT_DYNAMIC) input->size_names[axis] = port.shape_text()[axis];
    }
    model->input_types.push_back(port.type());
    inputs.push_back(tensors[port.name()] = input);
  }

  Node& whole = network.add_node(LayerType::kONNX_NODE, nullptr, inputs);
  whole.model = std::move(model);
  const auto result = [&](const std::string& name) {
    if (!tensors.contains(name)) tensors[name] = &network.add_output_of(whole, whole.model->results.emplace_back(name));
    return tensors[name];
  };
  for (const std::string& name : parsed.result_names()) result(name);
  for (const Value& port : parsed.outputs()) {
    result(port.name())->type = port_type(network, port);
    network.markOutput(*result(port.name()));
  }
  for (const ParsedNode& node : read_nodes(parsed.describe_nodes())) add_likeness(network, node, tensors);
}

std::string read_file(const std::string& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  require(!error, "cannot read it: ", error.message());
  std::string bytes(size, '\0');
  require(!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)).fail(), "cannot read it");
  return bytes;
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
    return add(or_empty(path), [&] { return model ? std::string(static_cast<const char*>(model), size) : ""; });
  }
  bool parseFromFile(const char* path, int32_t /*verbosity*/) noexcept override {
    return add(or_empty(path), [&] { return read_file(or_empty(path)); });
  }

  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors_.size()); }
  const ParserError* getError(int32_t index) const noexcept override {
    return has_index(errors_, index) ? &errors_[index] : nullptr;
  }
  void clearErrors() noexcept override { errors_.clear(); }

  const ITensor* getLayerOutputTensor(const char* node, int64_t index) noexcept override {
    const auto found = std::ranges::find(network_.layers(), or_empty(node), &Node::origin);
    return found != network_.layers().end() && has_index((*found)->outputs, index) ? (*found)->outputs[index] : nullptr;
  }

 private:
  bool add(const std::string& path, const std::function<std::string()>& read) {
    return attempt(*this, [&] {
      try {
        add_model(network_, read(), folder_of(path));
      } catch (const ingot::Error& error) {
        const std::string message = path.empty() ? error.what() : text(quote(path), ": ", error.what());
        errors_.emplace_back(error.status(), message);
        throw ingot::Error(error.status(), message);
      }
    });
  }

  Network& network_;
  std::deque<ParserError> errors_;
};

}  // namespace
}  // namespace nvinfer1::library

void* createNvOnnxParser_INTERNAL(void* network, void* logger, int32_t /*version*/) noexcept {
  using namespace nvinfer1;
  auto& own = static_cast<library::Network&>(*static_cast<INetworkDefinition*>(network));
  return static_cast<nvonnxparser::IParser*>(new library::Parser(own, static_cast<ILogger*>(logger)));
}
