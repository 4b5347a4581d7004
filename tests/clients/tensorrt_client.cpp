// A C++11 program for any release of TensorRT. It builds from an ONNX file, loads an engine file, or else makes a small
// network, and prints the bindings.
#include <NvCaffeParser.h>
#include <NvInfer.h>
#include <NvInferPlugin.h>
#include <NvOnnxConfig.h>
#include <NvOnnxParser.h>
#include <NvUffParser.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>

namespace nv = nvinfer1;

namespace {

class Logger : public nv::ILogger {
  void log(Severity severity, const char* message) override {
    if (severity <= Severity::kERROR) std::fprintf(stderr, "%s\n", message);
  }
} logger;

nv::ICudaEngine* load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes{std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
  return std::unique_ptr<nv::IRuntime>(nv::createInferRuntime(logger))
      ->deserializeCudaEngine(bytes.data(), bytes.size());
}

nv::ICudaEngine* build(const std::string& path) {
  const std::unique_ptr<nv::IBuilder> builder(nv::createInferBuilder(logger));
  const std::unique_ptr<nv::IBuilderConfig> config(builder->createBuilderConfig());
  const std::unique_ptr<nv::INetworkDefinition> network(builder->createNetworkV2(0));
  const std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  if (path.empty()) {
    nv::ITensor* x = network->addInput("x", nv::DataType::kFLOAT, nv::Dims3(2, 4, 6));
    nv::ITensor* y = network->addPoolingNd(*x, nv::PoolingType::kMAX, nv::DimsHW(2, 3))->getOutput(0);
    y->setName("y");
    network->markOutput(*y);
  } else if (!parser->parseFromFile(path.c_str(), 0)) {
    return nullptr;
  }
  return builder->buildEngineWithConfig(*network, *config);
}

void print(const nv::Dims& dims) {
  for (int axis = 0; axis < dims.nbDims; ++axis) std::printf("%c%d", axis ? 'x' : ' ', static_cast<int>(dims.d[axis]));
}

}  // namespace

int main(int count, char** words) {
  const std::string option = count > 2 ? words[1] : "";
  const std::string path = count > 2 ? words[2] : "";
  initLibNvInferPlugins(&logger, "");
  const std::unique_ptr<nv::ICudaEngine> engine(option == "--load" ? load(path) : build(path));
  if (!engine) return 1;
  std::printf("release %d, %d-bit sizes, %s batch\n", NV_TENSORRT_MAJOR, static_cast<int>(8 * sizeof nv::Dims().d[0]),
              engine->hasImplicitBatchDimension() ? "implicit" : "explicit");
  for (int binding = 0; binding < engine->getNbBindings(); ++binding) {
    std::printf("%s: %d bytes,", engine->getBindingName(binding), engine->getBindingBytesPerComponent(binding));
    print(engine->getBindingDimensions(binding));
    if (engine->bindingIsInput(binding)) print(engine->getProfileDimensions(binding, 0, nv::OptProfileSelector::kMAX));
    std::printf("\n");
  }
}
