#include <cmath>
#include <numeric>

#include "compat/rig.hpp"

namespace compat {
namespace {

/// For an output whose size depends on data.
class Collector final : public IOutputAllocator {
 public:
  void* reallocateOutput(const char*, void*, uint64_t size, uint64_t) override {
    return (buffer_ = Buffer(size)).data();
  }
  void notifyShape(const char*, const Dims& dims) override { dims_ = dims; }

  Floats integers() const { return buffer_.read(count_of(dims_), DataType::kINT32); }

 private:
  Buffer buffer_{0};
  Dims dims_{};
};

std::vector<Floats> collect(Rig& rig, const std::vector<Floats>& inputs) {
  const std::unique_ptr<ICudaEngine> engine = rig.build();
  const std::unique_ptr<IExecutionContext> context(engine->createExecutionContext());
  std::vector<Buffer> buffers;
  std::deque<Collector> collectors;
  for (int port = 0; port < engine->getNbIOTensors(); ++port) {
    const char* name = engine->getIOTensorName(port);
    if (port < std::ssize(inputs)) {
      context->setTensorAddress(name, buffers.emplace_back(inputs[port]).data());
    } else {
      context->setOutputAllocator(name, &collectors.emplace_back());
    }
  }
  EXPECT_TRUE(context->enqueueV3(nullptr)) << rig.log.errors;
  std::vector<Floats> outputs(collectors.size());
  std::ranges::transform(collectors, outputs.begin(), &Collector::integers);
  return outputs;
}

TEST(TensorLayers, FillWithRamps) {
  Rig rig(explicit_batch);
  ITensor& start = rig.input({});
  IFillLayer* line = rig.network->addFill(dims({3}), FillOperation::kLINSPACE, DataType::kINT32);
  line->setAlpha(10);
  line->setBeta(-2);
  rig.mark(line);
  IFillLayer* plane = rig.network->addFill(Dims{}, FillOperation::kLINSPACE);
  plane->setInput(0, rig.integers({2}, {2, 3}));
  plane->setInput(1, start);
  plane->setInput(2, rig.constant({2}, {100, 10}));
  rig.mark(plane);
  EXPECT_THAT(rig.run({{1}}), ElementsAre(Floats{10, 8, 6}, Floats{1, 11, 21, 101, 111, 121}));
}

TEST(TensorLayers, FillWithRandomNumbers) {
  constexpr int count = 4000;
  Rig rig(explicit_batch);
  rig.input({1});
  for (const FillOperation operation : {FillOperation::kRANDOM_UNIFORM, FillOperation::kRANDOM_NORMAL}) {
    IFillLayer* layer = rig.network->addFill(dims({count}), operation);
    layer->setAlpha(2);
    layer->setBeta(3);
    rig.mark(layer);
  }
  const std::vector<Floats> drawn = rig.run({{0}});
  const auto mean = [](const Floats& values) { return std::reduce(values.begin(), values.end()) / count; };
  EXPECT_THAT(drawn[0], testing::Each(testing::AllOf(testing::Ge(2), testing::Le(3))));
  EXPECT_NEAR(mean(drawn[0]), 2.5, 0.03);
  EXPECT_NEAR(mean(drawn[1]), 2, 0.25);
  EXPECT_NEAR(std::inner_product(drawn[1].begin(), drawn[1].end(), drawn[1].begin(), 0.0) / count, 2 * 2 + 3 * 3, 1.5);
}

TEST(TensorLayers, ScatterReverseAndAccumulate) {
  Rig rig(explicit_batch);
  INetworkDefinition& net = *rig.network;
  ITensor& x = rig.input({2, 3});
  IScatterLayer* elements =
      net.addScatter(x, rig.integers({2, 1}, {2, 0}), rig.constant({2, 1}, {-1, -2}), ScatterMode::kELEMENT);
  elements->setAxis(1);
  rig.mark(elements);
  rig.mark(net.addScatter(x, rig.integers({1, 1}, {1}), rig.constant({1, 3}, {7, 8, 9}), ScatterMode::kND));
  ITensor& deeper = *net.addUnsqueeze(x, rig.integers({1}, {1}))->getOutput(0);
  IReverseSequenceLayer* reversal = net.addReverseSequence(deeper, rig.integers({2}, {2, 3}));
  reversal->setBatchAxis(0);
  reversal->setSequenceAxis(2);
  rig.mark(net.addSqueeze(*reversal->getOutput(0), rig.integers({1}, {1})));
  rig.mark(net.addCumulative(x, rig.integers({}, {1}), CumulativeOperation::kSUM, true, false));
  EXPECT_THAT(sizes_of(net.getOutput(2)->getDimensions()), ElementsAre(2, 3));
  EXPECT_THAT(rig.run({counting(6)}), ElementsAre(Floats{1, 2, -1, -2, 5, 6}, Floats{1, 2, 3, 7, 8, 9},
                                                  Floats{2, 1, 3, 6, 5, 4}, Floats{0, 1, 3, 0, 4, 9}));
}

TEST(TensorLayers, SliceAndNormaliseChosenAxes) {
  Rig rig(explicit_batch);
  ITensor& x = rig.input({2, 3});
  ISliceLayer* slice = rig.network->addSlice(x, dims({1}), dims({2}), dims({1}));
  slice->setAxes(dims({-1}));
  rig.mark(slice);
  rig.mark(rig.network->addNormalization(x, rig.constant({2, 1}, {1, 2}), rig.constant({2, 1}, {0, 10}), 1));
  EXPECT_THAT(rig.run({{1, 2, 9, 4, 8, 3}}), ElementsAre(Floats{2, 9, 8, 3}, near({-1, -1, 1, 12, 12, 8}, 1e-4F)));
}

TEST(TensorLayers, OfTransformers) {
  Rig rig(explicit_batch);
  INetworkDefinition& net = *rig.network;
  ITensor& x = rig.input({1, 1, 2, 2});
  const std::array both = {&x, &x};
  rig.mark(net.addEinsum(both.data(), 2, "bhik,bhjk->ij"));
  rig.mark(net.addRotaryEmbedding(x, rig.constant({1, 2, 1}, {1, 0}), rig.constant({1, 2, 1}, {0, 1}), false, 0));
  rig.mark(net.addAttention(x, x, x, AttentionNormalizationOp::kSOFTMAX, true));
  const float first = 1 / (1 + std::exp(1.0F));
  EXPECT_THAT(rig.run({{1, 0, 1, 1}}),
              ElementsAre(near({1, 1, 1, 2}), near({1, 0, -1, 1}), near({1, 0, 1, 1 - first})));
}

TEST(TensorLayers, RaggedSoftmaxStopsAtEachLength) {
  Rig rig(implicit_batch);
  ITensor& x = rig.input({1, 3});
  rig.mark(rig.network->addRaggedSoftMax(x, rig.input({1, 1}, DataType::kINT32)));
  EXPECT_THAT(rig.run({{5, 5, 9, 1, 2, 3, 4, 4, 4}, {2, 1, 0}}, 3), ElementsAre(near({0.5, 0.5, 0, 1, 0, 0, 0, 0, 0})));
}

TEST(TensorLayers, FindWhatIsNotZero) {
  Rig rig(explicit_batch);
  rig.mark(rig.network->addNonZero(rig.input({2, 2})));
  EXPECT_THAT(collect(rig, {{0, 3, 4, 0}}), ElementsAre(Floats{0, 1, 1, 0}));
}

INMSLayer* add_suppression(Rig& rig, const Sizes& box_sizes, const Sizes& score_sizes) {
  ITensor& boxes = rig.input(box_sizes);
  INMSLayer* layer = rig.network->addNMS(boxes, rig.input(score_sizes), rig.integers({}, {5}));
  layer->setInput(3, rig.constant({}, {0.5}));
  layer->setInput(4, rig.constant({}, {0.15}));
  rig.mark(layer);
  return layer;
}

TEST(TensorLayers, SuppressBoxesAndSortByScore) {
  Rig rig(explicit_batch);
  INMSLayer* layer = add_suppression(rig, {2, 3, 4}, {2, 3, 2});
  const Floats item = {0, 0, 4, 4, 0, 0, 4, 5, 6, 6, 8, 8};
  const Floats boxes = joined(item, item);
  const Floats scores = {0.5, 0.1, 0.6, 0, 0.2, 0.7, 0, 0, 0, 0.9, 0, 0};
  EXPECT_THAT(collect(rig, {boxes, scores}), ElementsAre(Floats{0, 1, 2, 0, 0, 1, 0, 0, 2, 1, 1, 1}, Floats{4}));
  EXPECT_THAT(collect(rig, {boxes, Floats(12)}), ElementsAre(Floats{}, Floats{0}));
  layer->setTopKBoxLimit(1);
  EXPECT_THAT(collect(rig, {boxes, scores}), ElementsAre(Floats{0, 1, 2, 1, 1, 1}, Floats{2}));
}

TEST(TensorLayers, SuppressBoxesThatDifferByClass) {
  Rig rig(explicit_batch);
  add_suppression(rig, {1, 2, 2, 4}, {1, 2, 2});
  EXPECT_THAT(collect(rig, {{0, 0, 4, 4, 0, 0, 4, 4, 0, 0, 4, 5, 6, 6, 8, 8}, {0.5, 0.4, 0.6, 0.7}}),
              ElementsAre(Floats{0, 1, 1, 0, 0, 1, 0, 1, 0}, Floats{3}));
}

}  // namespace
}  // namespace compat
