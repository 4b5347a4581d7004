#include <cmath>

#include "compat/rig.hpp"

namespace compat {
namespace {

struct LayerCase {
  const char* name;
  Sizes input_sizes;
  Floats input;
  ILayer* (*add)(Rig& rig, INetworkDefinition& net, ITensor& x);
  Sizes output_sizes;
  Floats output;
};

template <typename Layer, typename Change>
ILayer* with(Layer* layer, const Change& change) {
  change(*layer);
  return layer;
}

ILayer* activate(INetworkDefinition& net, ITensor& x, ActivationType type, float alpha, float beta) {
  IActivationLayer* layer = net.addActivation(x, type);
  layer->setAlpha(alpha);
  layer->setBeta(beta);
  return layer;
}

ILayer* sample(INetworkDefinition& net, ITensor& x, SampleMode mode) {
  return with(net.addSlice(x, dims({-2}), dims({7}), dims({1})), [&](auto& layer) { layer.setMode(mode); });
}

ITensor& as_integers(INetworkDefinition& net, ITensor& x) { return *net.addCast(x, DataType::kINT32)->getOutput(0); }

#define ADD []([[maybe_unused]] Rig & rig, INetworkDefinition & net, ITensor & x) -> ILayer*
#define THEN(...) [&](auto& layer) { __VA_ARGS__; }

// clang-format off
const std::vector<LayerCase> layer_cases = {
    {"Convolution", {1, 3, 3}, counting(9),
     ADD { return net.addConvolutionNd(x, 1, DimsHW(2, 2), rig.weights({1, 0, 0, 10}), rig.weights({0.5})); },
     {1, 2, 2}, {51.5, 62.5, 84.5, 95.5}},
    {"ConvolutionStridedAndPaddedAfter", {1, 3, 3}, counting(9),
     ADD { return with(net.addConvolution(x, 1, {2, 2}, rig.weights({1, 1, 1, 1}), {}),
                       THEN(layer.setStride({2, 2}); layer.setPostPadding(DimsHW(1, 1)))); },
     {1, 2, 2}, {12, 9, 15, 9}},
    {"ConvolutionRoundedUp", {1, 1, 5}, counting(5),
     ADD { return with(net.addConvolution(x, 1, {1, 2}, rig.weights({1, 1}), {}),
                       THEN(layer.setStride({1, 2}); layer.setPaddingMode(PaddingMode::kEXPLICIT_ROUND_UP))); },
     {1, 1, 3}, {3, 7, 5}},
    {"ConvolutionSameLower", {1, 1, 3}, counting(3),
     ADD { return with(net.addConvolution(x, 1, {1, 2}, rig.weights({1, 1}), {}),
                       THEN(layer.setPaddingMode(PaddingMode::kSAME_LOWER))); },
     {1, 1, 3}, {1, 3, 5}},
    {"ConvolutionGroupedAndDilated", {2, 1, 3}, counting(6),
     ADD { return with(net.addConvolution(x, 2, {1, 2}, rig.weights({1, 10, 100, 1}), {}),
                       THEN(layer.setNbGroups(2); layer.setDilation({1, 2}))); },
     {2, 1, 1}, {31, 406}},
    {"ConvolutionWithMoreLeadingAxes", {2, 1, 1, 1, 2}, counting(4),
     ADD { return net.addConvolution(x, 1, {1, 2}, rig.weights({1, 10}), {}); }, {2, 1, 1, 1, 1}, {21, 43}},
    {"Deconvolution", {2, 1, 2}, counting(4),
     ADD { return with(net.addDeconvolutionNd(x, 1, DimsHW(1, 2), rig.weights({1, 2, 10, 20}), rig.weights({1})),
                       THEN(layer.setStrideNd(DimsHW(1, 2)))); },
     {1, 1, 4}, {32, 63, 43, 85}},
    {"PoolingStepsByItsWindow", {1, 2, 5}, counting(10), ADD { return net.addPooling(x, PoolingType::kMAX, {2, 2}); },
     {1, 1, 2}, {7, 9}},
    {"PoolingRoundedUp", {1, 1, 5}, counting(5),
     ADD { return with(net.addPooling(x, PoolingType::kMAX, {1, 2}),
                       THEN(layer.setStride({1, 2}); layer.setPaddingMode(PaddingMode::kEXPLICIT_ROUND_UP))); },
     {1, 1, 3}, {2, 4, 5}},
    {"AverageLeavesOutPadding", {1, 1, 2}, {2, 4},
     ADD { return with(net.addPooling(x, PoolingType::kAVERAGE, {1, 2}),
                       THEN(layer.setStride({1, 1}); layer.setPadding({0, 1}))); },
     {1, 1, 3}, {2, 3, 4}},
    {"AverageCountsPadding", {1, 1, 2}, {2, 4},
     ADD { return with(net.addPooling(x, PoolingType::kAVERAGE, {1, 2}),
                       THEN(layer.setStride({1, 1}); layer.setPadding({0, 1});
                            layer.setAverageCountExcludesPadding(false))); },
     {1, 1, 3}, {1, 3, 2}},
    {"BlendedPooling", {1, 1, 2}, {2, 6},
     ADD { return with(net.addPooling(x, PoolingType::kMAX_AVERAGE_BLEND, {1, 2}), THEN(layer.setBlendFactor(0.25))); },
     {1, 1, 1}, {5.5}},
    {"LocalResponse", {2, 1, 1}, {1, 2}, ADD { return net.addLRN(x, 3, 3, 1, 5); }, {2, 1, 1}, {0.1, 0.2}},
    {"FullyConnected", {2, 1, 1, 2}, counting(4),
     ADD { return net.addFullyConnected(x, 2, rig.weights({1, 10, 100, 0}), rig.weights({0, 5})); },
     {2, 2, 1, 1}, {21, 105, 43, 305}},
    {"MatrixTransposed", {2, 2}, counting(4),
     ADD { return net.addMatrixMultiply(x, MatrixOperation::kTRANSPOSE, rig.constant({2, 1}, {1, 10}), {}); },
     {2, 1}, {31, 42}},
    {"MatrixTimesVector", {2}, {1, 10},
     ADD { return net.addMatrixMultiply(rig.constant({2, 2}, counting(4)), {}, x, MatrixOperation::kVECTOR); },
     {2}, {21, 43}},
    {"LeakyRelu", {2}, {-2, 2}, ADD { return activate(net, x, ActivationType::kLEAKY_RELU, 0.1, 0); }, {2}, {-0.2, 2}},
    {"Clip", {3}, {-2, 1, 9}, ADD { return activate(net, x, ActivationType::kCLIP, 0, 6); }, {3}, {0, 1, 6}},
    {"HardSigmoid", {2}, {1, 9}, ADD { return activate(net, x, ActivationType::kHARD_SIGMOID, 0.25, 0.5); },
     {2}, {0.75, 1}},
    {"Selu", {2}, {-1, 2}, ADD { return activate(net, x, ActivationType::kSELU, 2, 3); }, {2}, {6 * std::expm1(-1.0F), 6}},
    {"Softplus", {1}, {1}, ADD { return activate(net, x, ActivationType::kSOFTPLUS, 2, 3); },
     {1}, {2 * std::log1p(std::exp(3.0F))}},
    {"ScaledTanh", {1}, {1}, ADD { return activate(net, x, ActivationType::kSCALED_TANH, 3, 0.5); },
     {1}, {3 * std::tanh(0.5F)}},
    {"ParametricRelu", {2, 2}, {-1, 1, -1, 1}, ADD { return net.addParametricReLU(x, rig.constant({2, 1}, {2, 3})); },
     {2, 2}, {-2, 1, -3, 1}},
    {"Reciprocal", {2}, {2, 4}, ADD { return net.addUnary(x, UnaryOperation::kRECIP); }, {2}, {0.5, 0.25}},
    {"Round", {2}, {2.5, 3.5}, ADD { return net.addUnary(x, UnaryOperation::kROUND); }, {2}, {2, 4}},
    {"SubtractBroadcasts", {2, 1}, {10, 20},
     ADD { return net.addElementWise(x, rig.constant({1, 2}, {1, 2}), ElementWiseOperation::kSUB); },
     {2, 2}, {9, 8, 19, 18}},
    {"FloorDivideIntegers", {2}, {-7, 7},
     ADD { return net.addElementWise(as_integers(net, x), rig.integers({1}, {2}), ElementWiseOperation::kFLOOR_DIV); },
     {2}, {-4, 3}},
    {"SelectByLess", {2}, {1, 5},
     ADD { ITensor& limit = rig.constant({1}, {3});
           return net.addSelect(*net.addElementWise(x, limit, ElementWiseOperation::kLESS)->getOutput(0), x, limit); },
     {2}, {1, 3}},
    {"ScaleByChannel", {2, 1, 2}, counting(4),
     ADD { return net.addScale(x, ScaleMode::kCHANNEL, rig.weights({1, 0}), rig.weights({2, 3}), rig.weights({1, 2})); },
     {2, 1, 2}, {3, 5, 81, 144}},
    {"ScaleByElement", {1, 1, 2}, counting(2),
     ADD { return net.addScale(x, ScaleMode::kELEMENTWISE, rig.weights({10, 20}), {}, {}); }, {1, 1, 2}, {11, 22}},
    {"ScaleAlongTheLastAxis", {2, 2}, counting(4),
     ADD { return net.addScaleNd(x, ScaleMode::kCHANNEL, {}, rig.weights({1, 10}), {}, 1); }, {2, 2}, {1, 20, 3, 40}},
    {"IdentityAsCast", {2}, {1.75, -1.75},
     ADD { return with(net.addIdentity(x), THEN(layer.setOutputType(0, DataType::kINT32))); }, {2}, {1, -1}},
    {"QuantizeAndBack", {3}, {0.3, 1.1, 100},
     ADD { ITensor& scale = rig.constant({1}, {0.5});
           return net.addDequantize(*net.addQuantize(x, scale)->getOutput(0), scale); },
     {3}, {0.5, 1, 63.5}},
    {"SoftmaxOverChannels", {2, 1, 2}, {0, 1, std::log(3.0F), 1}, ADD { return net.addSoftMax(x); },
     {2, 1, 2}, {0.25, 0.5, 0.75, 0.5}},
    {"SoftmaxByMask", {1, 2}, {0, std::log(3.0F)}, ADD { return with(net.addSoftMax(x), THEN(layer.setAxes(2))); },
     {1, 2}, {0.25, 0.75}},
    {"LayerNormalization", {2, 2}, {10, 30, 90, 10},
     ADD { return net.addNormalization(x, rig.constant({1, 2}, {1, 2}), rig.constant({1, 2}, {0, 5}), 2); },
     {2, 2}, {-1, 7, 1, 3}},
    {"GroupNormalization", {1, 4, 1}, {10, 30, 90, 10},
     ADD { return with(net.addNormalization(x, rig.constant({1, 2, 1}, {1, 2}), rig.constant({1, 2, 1}, {0, 5}), 4),
                       THEN(layer.setNbGroups(2))); },
     {1, 4, 1}, {-1, 1, 7, 3}},
    {"Mean", {2, 3}, counting(6), ADD { return net.addReduce(x, ReduceOperation::kAVG, 1, false); }, {3}, {2.5, 3.5, 4.5}},
    {"TopIndices", {1, 4}, {3, 1, 4, 2},
     ADD { return net.addIdentity(*net.addTopK(x, TopKOperation::kMIN, 2, 2)->getOutput(1)); }, {1, 2}, {1, 3}},
    {"ShapeOfInput", {1, 2}, {0, 0}, ADD { return net.addShape(x); }, {2}, {1, 2}},
    {"Shuffle", {2, 1, 3}, counting(6),
     ADD { return with(net.addShuffle(x), THEN(layer.setFirstTranspose({2, 0, 1}); layer.setReshapeDimensions(Dims2(0, -1));
                                               layer.setSecondTranspose({0, 1}))); },
     {3, 2}, {1, 4, 2, 5, 3, 6}},
    {"ConcatenateChannelsWithAConstant", {1, 1, 2}, {1, 2},
     ADD { ITensor* parts[] = {&rig.constant({1, 1, 2}, {8, 9}), &x}; return net.addConcatenation(parts, 2); },
     {2, 1, 2}, {8, 9, 1, 2}},
    {"PadAndCrop", {1, 1, 3}, counting(3), ADD { return net.addPadding(x, {1, -1}, {0, 1}); },
     {1, 2, 3}, {0, 0, 0, 2, 3, 0}},
    {"Slice", {2, 4}, counting(8), ADD { return net.addSlice(x, Dims2(1, 1), Dims2(1, 2), Dims2(1, 2)); }, {1, 2}, {6, 8}},
    {"SliceBackward", {3}, counting(3), ADD { return net.addSlice(x, dims({2}), dims({3}), dims({-1})); }, {3}, {3, 2, 1}},
    {"SliceWraps", {3}, counting(3), ADD { return sample(net, x, SampleMode::kWRAP); }, {7}, {2, 3, 1, 2, 3, 1, 2}},
    {"SliceClamps", {3}, counting(3), ADD { return sample(net, x, SampleMode::kCLAMP); }, {7}, {1, 1, 1, 2, 3, 3, 3}},
    {"SliceFills", {3}, counting(3), ADD { return sample(net, x, SampleMode::kFILL); }, {7}, {0, 0, 1, 2, 3, 0, 0}},
    {"SliceReflects", {3}, counting(3), ADD { return sample(net, x, SampleMode::kREFLECT); }, {7}, {3, 2, 1, 2, 3, 2, 1}},
    {"GatherByConstants", {2, 3}, counting(6), ADD { return net.addGather(x, rig.integers({2}, {2, 0}), 1); },
     {2, 2}, {3, 1, 6, 4}},
    {"GatherFromAConstant", {3}, {1, 0, 1},
     ADD { return net.addGather(rig.constant({2, 2}, {10, 20, 30, 40}), as_integers(net, x), 1); },
     {2, 3}, {20, 10, 20, 40, 30, 40}},
    {"GatherByItself", {2, 2}, {1, 0, 0, 0}, ADD { return net.addGather(x, as_integers(net, x), 1); },
     {2, 2, 2}, {0, 1, 1, 1, 0, 0, 0, 0}},
    {"ResizeNearest", {1, 1, 2}, {1, 2},
     ADD { const float scales[] = {1, 1, 2}; return with(net.addResize(x), THEN(layer.setScales(scales, 3))); },
     {1, 1, 4}, {1, 1, 2, 2}},
    {"ResizeAligned", {1, 1, 2}, {1, 4},
     ADD { return with(net.addResize(x), THEN(layer.setOutputDimensions(Dims3(1, 1, 4)); layer.setAlignCorners(true);
                                              layer.setResizeMode(ResizeMode::kLINEAR))); },
     {1, 1, 4}, {1, 2, 3, 4}},
};
// clang-format on

#undef ADD
#undef THEN

class Layers : public testing::TestWithParam<size_t> {};

TEST_P(Layers, GiveTheSameWithEitherKindOfBatch) {
  const LayerCase& test = layer_cases[GetParam()];
  for (const uint32_t flags : {explicit_batch, implicit_batch}) {
    Rig rig(flags);
    ILayer* layer = test.add(rig, *rig.network, rig.input(test.input_sizes));
    EXPECT_EQ(sizes_of(layer->getOutput(0)->getDimensions()), test.output_sizes) << rig.log.errors;
    rig.mark(layer);
    // With an implicit batch, the case comes after an item of ones.
    const bool is_batched = flags == implicit_batch;
    const Floats all =
        rig.run({joined(Floats(is_batched ? test.input.size() : 0, 1), test.input)}, 1 + is_batched).at(0);
    ASSERT_EQ(all.size(), test.output.size() * (1 + is_batched));
    EXPECT_THAT(Floats(all.end() - test.output.size(), all.end()), near(test.output, 1e-4F)) << flags;
  }
}

INSTANTIATE_TEST_SUITE_P(TensorRT, Layers, testing::Range<size_t>(0, layer_cases.size()),
                         [](const auto& test) { return layer_cases[test.param].name; });

TEST(Network, AnswersForShapesWhileItsLayersStillChange) {
  Rig rig(implicit_batch);
  IPoolingLayer* pool = rig.network->addPooling(rig.input({1, 8, 8}), PoolingType::kMAX, {2, 2});
  ITensor& last = *rig.network->addActivation(*pool->getOutput(0), ActivationType::kRELU)->getOutput(0);
  EXPECT_THAT(sizes_of(last.getDimensions()), ElementsAre(1, 4, 4));
  pool->setStride({1, 1});
  EXPECT_THAT(sizes_of(last.getDimensions()), ElementsAre(1, 7, 7));
  rig.network->getInput(0)->setDimensions(Dims3(5, 4, 2));
  EXPECT_THAT(sizes_of(last.getDimensions()), ElementsAre(5, 3, 1));
  EXPECT_STREQ(last.getName(), "(Unnamed Layer* 1) [Activation]_output");
}

TEST(Network, TakesSizesFromTensorsThatAreAddedLater) {
  Rig rig(explicit_batch);
  INetworkDefinition& net = *rig.network;
  ITensor& x = rig.input({1, -1});
  IResizeLayer* resize = net.addResize(x);
  ISliceLayer* slice = net.addSlice(*resize->getOutput(0), Dims2(0, 1), Dims2(), Dims2(1, 1));
  IShuffleLayer* shuffle = net.addShuffle(*slice->getOutput(0));
  ITensor& shape = *net.addShape(x)->getOutput(0);
  resize->setInput(1, *net.addElementWise(shape, rig.integers({2}, {1, 2}), ElementWiseOperation::kPROD)->getOutput(0));
  slice->setInput(2, shape);
  shuffle->setInput(1, *net.addGather(shape, rig.integers({2}, {1, 0}), 0)->getOutput(0));
  rig.mark(shuffle);
  rig.add_profile("a", {1, 1}, {1, 2}, {1, 4});

  const std::unique_ptr<IExecutionContext> context(rig.build()->createExecutionContext());
  ASSERT_TRUE(context->setBindingDimensions(0, Dims2(1, 3)));
  EXPECT_THAT(sizes_of(context->getBindingDimensions(1)), ElementsAre(3, 1));
  EXPECT_THAT(execute(*context, {{1, 2, 3}}), ElementsAre(Floats{1, 2, 2}));
}

TEST(Network, SamplesAGridAndMakesOneHotRows) {
  Rig rig(explicit_batch);
  IGridSampleLayer* sampler = rig.network->addGridSample(rig.input({1, 1, 1, 2}), rig.constant({1, 1, 1, 2}, {0.5, 0}));
  sampler->setAlignCorners(true);
  rig.mark(sampler);
  rig.mark(
      rig.network->addOneHot(rig.input({2}, DataType::kINT32), rig.constant({2}, {5, 7}), rig.integers({}, {3}), -1));
  EXPECT_THAT(rig.run({{10, 30}, {2, 0}}), ElementsAre(near({25}), near({5, 5, 7, 7, 5, 5})));
}

TEST(Network, RepeatsAConstantOutputForEachItemOfTheBatch) {
  Rig rig(implicit_batch);
  rig.input({1});
  rig.network->markOutput(rig.constant({2}, {4, 5}));
  EXPECT_THAT(rig.run({{0, 0}}, 2), ElementsAre(Floats{4, 5, 4, 5}));
}

TEST(Network, NamesTheLayerWhoseWeightsAreTooFew) {
  Rig rig(implicit_batch);
  ILayer* layer = rig.network->addConvolution(rig.input({3, 4, 4}), 2, {3, 3}, rig.weights(counting(50)), {});
  layer->setName("stem");
  EXPECT_EQ(layer->getOutput(0)->getDimensions().nbDims, -1);
  rig.mark(layer);
  EXPECT_THAT(rig.refusal(),
              HasSubstr("layer \"stem\": its weights must be 54 values for the shape [2, 3, 3, 3], but are 50"));
}

TEST(Network, RefusesMistakesByName) {
  const std::vector<std::pair<const char*, void (*)(Rig&, ITensor&)>> mistakes = {
      {"has no outputs", [](Rig&, ITensor&) {}},
      {"reaches outside",
       [](Rig& rig, ITensor& x) { rig.mark(rig.network->addSlice(x, dims({1}), dims({2}), dims({1}))); }},
      {"must have one rank",
       [](Rig& rig, ITensor& x) { rig.mark(rig.network->addElementWise(x, rig.input({1, 2}), {})); }},
      {"no axis 1", [](Rig& rig, ITensor& x) { rig.mark(rig.network->addReduce(x, {}, 2, true)); }},
      {"depends on its own output",
       [](Rig& rig, ITensor& x) {
         ILayer* layer = rig.network->addIdentity(x);
         layer->setInput(0, *rig.network->addIdentity(*layer->getOutput(0))->getOutput(0));
         rig.mark(layer);
       }},
      {"belongs to another network",
       [](Rig& rig, ITensor&) { rig.mark(rig.network->addIdentity(Rig(implicit_batch).input({2}))); }},
      {"must allow TensorFormat::kLINEAR",
       [](Rig& rig, ITensor& x) {
         x.setAllowedFormats(1U << static_cast<int>(TensorFormat::kCHW4));
         rig.mark(rig.network->addIdentity(x));
       }},
  };
  for (const auto& [message, make] : mistakes) {
    Rig rig(implicit_batch);
    make(rig, rig.input({2}));
    EXPECT_THAT(rig.refusal(), HasSubstr(message));
  }
}

}  // namespace
}  // namespace compat
