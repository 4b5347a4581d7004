#include <NvCaffeParser.h>
#include <NvInferPlugin.h>
#include <NvOnnxParser.h>
#include <NvUffParser.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "compat/rig.hpp"

namespace compat {
namespace {

constexpr const char* digits_model = INGOT_EXAMPLES "/digits/digits.onnx";
constexpr int pixel_count = 64;

struct Digits {
  std::vector<int> labels;
  Floats pixels;
};

Digits read_digits(int count) {
  Digits digits;
  std::ifstream file(INGOT_EXAMPLES "/digits/samples.csv");
  char comma = 0;
  while (count-- > 0) {
    file >> digits.labels.emplace_back();
    for (int pixel = 0; pixel < pixel_count; ++pixel) file >> comma >> digits.pixels.emplace_back();
  }
  return digits;
}

int count_right(const Floats& scores, const Digits& digits) {
  int right = 0;
  for (size_t item = 0; item < digits.labels.size(); ++item) {
    const auto first = scores.begin() + 10 * item;
    right += std::max_element(first, first + 10) - first == digits.labels[item];
  }
  return right;
}

/// Gives its input, with the batch made `batch`.
ITensor& parse_digits(Rig& rig, int batch) {
  const std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*rig.network, rig.log));
  if (!parser->parseFromFile(digits_model, 0)) throw std::runtime_error(rig.log.errors);
  ITensor& input = *rig.network->getInput(0);
  Dims sizes = input.getDimensions();
  sizes.d[0] = batch;
  input.setDimensions(sizes);
  return input;
}

/// y = -a, for any number of pairs.
void add_negation(Rig& rig) {
  ITensor& y = *rig.network->addUnary(rig.input({-1, 2}), UnaryOperation::kNEG)->getOutput(0);
  y.setName("y");
  rig.network->markOutput(y);
}

TEST(Onnx, IsBuiltAndLoadedAsProgramsForReleaseSevenDo) {
  Log log;
  ASSERT_TRUE(initLibNvInferPlugins(&log, ""));
  IBuilder* builder = createInferBuilder(log);
  INetworkDefinition* network = builder->createNetworkV2(explicit_batch);
  nvonnxparser::IParser* parser = nvonnxparser::createParser(*network, log);
  ASSERT_TRUE(parser->parseFromFile(digits_model, static_cast<int>(ILogger::Severity::kWARNING)));
  IBuilderConfig* config = builder->createBuilderConfig();
  config->setAvgTimingIterations(1);
  config->setMinTimingIterations(1);
  config->setMaxWorkspaceSize(1 << 20);
  builder->setMaxBatchSize(1);
  ICudaEngine* built = builder->buildEngineWithConfig(*network, *config);
  ASSERT_TRUE(built) << log.errors;
  IHostMemory* plan = built->serialize();
  builder->destroy();
  network->destroy();
  parser->destroy();
  config->destroy();
  built->destroy();

  IRuntime* runtime = createInferRuntime(log);
  ICudaEngine* engine = runtime->deserializeCudaEngine(plan->data(), plan->size(), nullptr);
  runtime->destroy();
  plan->destroy();
  IExecutionContext* context = engine->createExecutionContext();
  EXPECT_EQ(&context->getEngine(), engine);
  Dims sizes = engine->getBindingDimensions(0);
  EXPECT_EQ(std::exchange(sizes.d[0], 20), -1);
  engine->destroy();
  ASSERT_TRUE(context->setBindingDimensions(0, sizes));
  const Digits digits = read_digits(20);
  EXPECT_GE(count_right(execute(*context, {digits.pixels}).at(0), digits), 19);
  context->destroy();
  EXPECT_EQ(log.errors, "");
}

TEST(Onnx, CanBeResizedRenamedCutAndExtended) {
  Rig rig(explicit_batch);
  parse_digits(rig, 4).setName("image");
  INetworkDefinition& net = *rig.network;
  ILayer& last = *net.getLayer(net.getNbLayers() - 1);
  ASSERT_EQ(last.getType(), LayerType::kSOFTMAX);
  ASSERT_EQ(last.getOutput(0), net.getOutput(0));
  net.unmarkOutput(*net.getOutput(0));
  ITensor& label = *net.addTopK(*last.getInput(0), TopKOperation::kMAX, 1, 2)->getOutput(1);
  label.setType(DataType::kFLOAT);
  net.markOutput(label);

  const std::unique_ptr<ICudaEngine> engine = rig.build();
  EXPECT_EQ(engine->getBindingIndex("image"), 0);
  EXPECT_EQ(engine->getBindingDataType(1), DataType::kFLOAT);
  const Digits digits = read_digits(4);
  EXPECT_THAT(rig.run({digits.pixels}), ElementsAre(Floats(digits.labels.begin(), digits.labels.end())));
}

TEST(Onnx, SaysWhyItCannotBeParsed) {
  Rig rig(explicit_batch);
  const std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*rig.network, rig.log));
  EXPECT_FALSE(parser->parseFromFile("absent.onnx", 0));
  EXPECT_FALSE(parser->parse("nonsense", 8));
  ASSERT_EQ(parser->getNbErrors(), 2);
  EXPECT_THAT(parser->getError(0)->desc(), HasSubstr("\"absent.onnx\": cannot read it"));
  EXPECT_THAT(rig.log.errors, HasSubstr(parser->getError(1)->desc()));
  EXPECT_EQ(rig.network->getNbInputs(), 0);
}

TEST(OldParsers, SayHowToConvert) {
  Rig rig(implicit_batch);
  EXPECT_FALSE(std::unique_ptr<nvuffparser::IUffParser>(nvuffparser::createUffParser())->parse("a.uff", *rig.network));
  const std::unique_ptr<nvcaffeparser1::ICaffeParser> caffe(nvcaffeparser1::createCaffeParser());
  EXPECT_FALSE(caffe->parse("a.prototxt", "a.caffemodel", *rig.network, DataType::kFLOAT));
  EXPECT_THAT(rig.log.errors, testing::AllOf(HasSubstr("tf2onnx"), HasSubstr("caffe2onnx")));
}

TEST(Profiles, RepeatTheBindingsAndBoundTheShapes) {
  Rig rig(explicit_batch);
  add_negation(rig);
  rig.add_profile("a", {1, 2}, {1, 2}, {2, 2});
  rig.add_profile("a", {3, 2}, {4, 2}, {8, 2});
  const std::unique_ptr<ICudaEngine> engine = rig.build();
  EXPECT_EQ(engine->getNbBindings(), 4);
  EXPECT_EQ(engine->getBindingIndex("y [profile 1]"), 3);
  EXPECT_EQ(engine->getBindingIndex("z"), -1);
  EXPECT_THAT(sizes_of(engine->getProfileDimensions(2, 1, OptProfileSelector::kMAX)), ElementsAre(8, 2));

  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  EXPECT_FALSE(context->allInputDimensionsSpecified());
  EXPECT_THAT(sizes_of(context->getTensorShape("y")), ElementsAre(-1, 2));
  EXPECT_FALSE(context->setInputShape("a", Dims2(3, 2)));
  EXPECT_THAT(rig.log.errors, HasSubstr("from [1, 2] to [2, 2], and not as [3, 2]"));
  ASSERT_TRUE(context->setOptimizationProfileAsync(1, nullptr));
  ASSERT_TRUE(context->setBindingDimensions(2, Dims2(3, 2)));
  EXPECT_THAT(sizes_of(context->getTensorStrides("y")), ElementsAre(2, 1));
  EXPECT_THAT(execute(*context, {counting(6)}), ElementsAre(Floats{-1, -2, -3, -4, -5, -6}));
}

TEST(Profiles, ThatAllowOneShapeMakeItStatic) {
  Rig rig(explicit_batch);
  add_negation(rig);
  rig.add_profile("a", {1, 2}, {1, 2}, {1, 2});
  EXPECT_THAT(sizes_of(rig.build()->getTensorShape("y")), ElementsAre(1, 2));
  rig.add_profile("a", {3, 2}, {2, 2}, {4, 2});
  EXPECT_THAT(rig.refusal(), HasSubstr("kMIN <= kOPT <= kMAX"));
}

TEST(Contexts, RunOnNamedAddressesOrAnAllocatorsInLentMemory) {
  struct Allocator : IOutputAllocator {
    void* reallocateOutput(const char*, void*, uint64_t size, uint64_t) noexcept override {
      return (buffer = Buffer(size)).data();
    }
    void notifyShape(const char*, const Dims& dims) noexcept override { sizes = sizes_of(dims); }
    Buffer buffer{0};
    Sizes sizes;
  } allocator;
  Rig rig(explicit_batch);
  add_negation(rig);
  const std::unique_ptr<ICudaEngine> engine = rig.build();
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContextWithoutDeviceMemory());
  const Buffer arena(engine->getDeviceMemorySize());
  context->setDeviceMemory(arena.data());
  const Buffer a(Floats{1, 2});
  const Buffer y(8);
  ASSERT_TRUE(context->setInputShape("a", Dims2(1, 2)) && context->setInputTensorAddress("a", a.data()));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  EXPECT_FALSE(context->setTensorAddress("z", y.data()));
  EXPECT_THAT(rig.log.errors, testing::AllOf(HasSubstr("\"y\" has no address"), HasSubstr("it has \"a\", \"y\"")));

  EXPECT_EQ(context->getMaxOutputSize("y"), 8);
  ASSERT_TRUE(context->setTensorAddress("y", y.data()) && context->enqueueV3(nullptr));
  EXPECT_THAT(y.read(2), ElementsAre(-1, -2));
  ASSERT_TRUE(context->setOutputAllocator("y", &allocator) && context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.sizes, ElementsAre(1, 2));
  EXPECT_THAT(allocator.buffer.read(2), ElementsAre(-1, -2));
}

TEST(Contexts, RefuseABatchPastTheLargestAndReportToAProfiler) {
  struct Profiler : IProfiler {
    void reportLayerTime(const char* name, float milliseconds) noexcept override { times[name] += milliseconds; }
    std::map<std::string, float> times;
  } profiler;
  Rig rig(implicit_batch);
  ILayer* layer = rig.network->addUnary(rig.input({2}), UnaryOperation::kNEG);
  layer->setName("negate");
  rig.mark(layer);
  const std::unique_ptr<ICudaEngine> engine(rig.builder->buildCudaEngine(*rig.network));
  EXPECT_EQ(engine->getMaxBatchSize(), 3);
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  EXPECT_THAT(execute(*context, {counting(8)}, 4), ElementsAre());
  EXPECT_THAT(rig.log.errors, HasSubstr("the batch must be 1 to 3"));

  context->setProfiler(&profiler);
  EXPECT_THAT(execute(*context, {counting(4)}, 2), ElementsAre(Floats{-1, -2, -3, -4}));
  EXPECT_THAT(profiler.times, ElementsAre(testing::Pair("negate", testing::Gt(0))));
  const std::unique_ptr<IEngineInspector> inspector(engine->createEngineInspector());
  EXPECT_EQ(engine->getNbLayers(), 1);
  EXPECT_STREQ(inspector->getLayerInformation(0, LayerInformationFormat::kONELINE), "negate");
  EXPECT_THAT(inspector->getEngineInformation(LayerInformationFormat::kJSON), HasSubstr(R"("Name":"negate")"));
}

TEST(Builds, ForADlaFallBackOnlyIfAllowed) {
  Rig rig(explicit_batch);
  add_negation(rig);
  EXPECT_EQ(rig.builder->getNbDLACores(), 0);
  rig.config->setDefaultDeviceType(DeviceType::kDLA);
  EXPECT_THAT(rig.refusal(), HasSubstr("kGPU_FALLBACK"));
  rig.config->setFlag(BuilderFlag::kGPU_FALLBACK);
  EXPECT_TRUE(rig.build());
  EXPECT_THAT(rig.log.warnings, HasSubstr("does not run on a DLA"));
}

TEST(Builds, KeepAPinnedLayerInFloats) {
  const auto square_of_300 = [](bool pin) {
    Rig rig(explicit_batch);
    rig.config->setFlag(BuilderFlag::kFP16);
    rig.config->setFlag(BuilderFlag::kOBEY_PRECISION_CONSTRAINTS);
    ITensor& x = rig.input({1, 1});
    ILayer* layer = rig.network->addMatrixMultiply(x, MatrixOperation::kNONE, x, MatrixOperation::kNONE);
    if (pin) layer->setPrecision(DataType::kFLOAT);
    rig.mark(layer);
    return rig.run({{300.1F}}).at(0).at(0);
  };
  EXPECT_FLOAT_EQ(square_of_300(true), 300.1F * 300.1F);
  EXPECT_GT(std::abs(square_of_300(false) - 300.1F * 300.1F), 1);
}

TEST(Runtimes, RefuseOtherBytes) {
  Log log;
  const std::unique_ptr<IRuntime> runtime(createInferRuntime(log));
  EXPECT_FALSE(runtime->deserializeCudaEngine("something else", 14));
  EXPECT_THAT(log.errors, HasSubstr("not an Ingot engine"));
}

class Calibrator : public IInt8EntropyCalibrator2 {
 public:
  Calibrator(Floats samples, int batch, int batches) : samples_(std::move(samples)), batch_(batch), batches_(batches) {}

  int32_t getBatchSize() const noexcept override { return batch_; }
  bool getBatch(void* bindings[], const char*[], int32_t) noexcept override {
    if (given == batches_) return false;
    const size_t size = samples_.size() / batches_;
    const auto first = samples_.begin() + size * given++;
    bindings[0] = (buffer_ = Buffer(Floats(first, first + size))).data();
    return true;
  }
  const void* readCalibrationCache(size_t& size) noexcept override { return size = cache.size(), cache.data(); }
  void writeCalibrationCache(const void* text, size_t size) noexcept override {
    cache.assign(static_cast<const char*>(text), size);
  }

  int given = 0;
  std::string cache;

 private:
  Floats samples_;
  int batch_;
  int batches_;
  Buffer buffer_{0};
};

TEST(Int8, IsCalibratedOnceAndThenFromTheCache) {
  const Digits digits = read_digits(100);
  Calibrator calibrator(digits.pixels, 1, 4);
  Rig rig(explicit_batch);
  const std::string input = parse_digits(rig, 25).getName();
  const Digits few = read_digits(25);
  const Floats exact = rig.run({few.pixels}).at(0);
  rig.config->setFlag(BuilderFlag::kINT8);
  rig.config->setInt8Calibrator(&calibrator);
  const Floats scores = rig.run({few.pixels}).at(0);
  EXPECT_EQ(calibrator.given, 4);
  EXPECT_THAT(calibrator.cache, testing::AllOf(testing::StartsWith("TRT-"), HasSubstr('\n' + input + ": ")));
  EXPECT_GE(count_right(scores, few), 24);
  EXPECT_NE(scores, exact);

  calibrator.given = 0;
  EXPECT_THAT(rig.run({few.pixels}), ElementsAre(near(scores, 1e-2F)));
  EXPECT_EQ(calibrator.given, 0);
}

/// Twice every other channel. Two neighbouring weights share INT8's range, so these are exact where ones are not.
ILayer* add_channel_sum(Rig& rig, int channels) {
  Floats weights(channels * channels);
  for (size_t place = 0; place < weights.size(); place += 2) weights[place] = 2;
  return rig.network->addConvolution(rig.input({channels, 1, 1}), channels, {1, 1}, rig.weights(weights), {});
}

class Monitor final : public IProgressMonitor {
 public:
  void phaseStart(const char*, const char*, int32_t) override { events += '('; }
  bool stepComplete(const char*, int32_t step) override {
    events += std::to_string(step);
    return goes_on;
  }
  void phaseFinish(const char*) override { events += ')'; }

  std::string events;
  bool goes_on = true;
};

TEST(Int8, ReportsProgressAndCanBeCancelled) {
  Calibrator calibrator(wave(2 * 64, 1), 1, 2);
  Monitor monitor;
  Rig rig(implicit_batch);
  rig.mark(add_channel_sum(rig, 64));
  rig.config->setFlag(BuilderFlag::kINT8);
  rig.config->setInt8Calibrator(&calibrator);
  rig.config->setProgressMonitor(&monitor);
  monitor.goes_on = false;
  EXPECT_THAT(rig.refusal(), HasSubstr("cancel"));
  EXPECT_THAT(monitor.events, testing::EndsWith("(0)"));

  monitor.goes_on = true;
  calibrator.given = 0;
  rig.build();
  EXPECT_THAT(monitor.events, testing::AllOf(HasSubstr("(01"), testing::MatchesRegex(R"((\([0-9]*\))+)")));

  rig.config->reset();
  EXPECT_EQ(rig.config->getProgressMonitor(), nullptr);
}

TEST(Int8, TakesCalibrationBatchesLargerThanTheEngines) {
  Calibrator calibrator(wave(2 * 8 * 64, 1), 8, 2);
  Rig rig(implicit_batch);
  rig.builder->setMaxBatchSize(1);
  rig.mark(add_channel_sum(rig, 64));
  rig.config->setFlag(BuilderFlag::kINT8);
  rig.config->setInt8Calibrator(&calibrator);
  EXPECT_THAT(rig.run({Floats(64, 0.5)}), ElementsAre(near(Floats(64, 32), 0.5)));
  EXPECT_THAT(calibrator.cache, HasSubstr("\na: "));
}

TEST(Int8, ClipsToADynamicRangeAndNeedsOne) {
  Rig rig(implicit_batch);
  rig.mark(add_channel_sum(rig, 64));
  rig.config->setFlag(BuilderFlag::kINT8);
  EXPECT_THAT(rig.refusal(), HasSubstr("calibrat"));
  rig.log.errors.clear();
  ASSERT_TRUE(rig.network->getInput(0)->setDynamicRange(-1, 1));
  EXPECT_THAT(rig.run({Floats(64, 3)}), ElementsAre(near(Floats(64, 64), 0.1)));
}

}  // namespace
}  // namespace compat
