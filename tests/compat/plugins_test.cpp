#include <NvInferPlugin.h>

#include "compat/rig.hpp"
#include "compat/test_plugins.hpp"

namespace compat {
namespace {

struct Summation {
  int32_t times;
  int32_t length;
};

/// Gives `times` the sum of each item, by way of its workspace. It is written as plugins for release 7 are.
class SumPlugin : public TestPlugin<SumPlugin, IPluginV2IOExt, Summation> {
 public:
  using TestPlugin::TestPlugin;
  static constexpr const char* type = "Sum";

  Dims getOutputDimensions(int, const Dims*, int) override { return dims({1}); }
  bool supportsFormatCombination(int position, const PluginTensorDesc* all, int, int) const override {
    return state.times != 0 && all[position].type == DataType::kFLOAT;
  }
  void configurePlugin(const PluginTensorDesc* inputs, int, const PluginTensorDesc*, int) override {
    state.length = count_of(inputs[0].dims);
  }
  size_t getWorkspaceSize(int largest_batch) const override { return largest_batch * sizeof(float); }
  int enqueue(int batch, const void* const* inputs, void** outputs, void* workspace, cudaStream_t) override {
    Floats values(batch * state.length);
    Floats sums(batch);
    copy(values.data(), inputs[0], values.size());
    for (size_t place = 0; place < values.size(); ++place) sums[place / state.length] += state.times * values[place];
    copy(workspace, sums.data(), batch);
    copy(outputs[0], workspace, batch);
    return state.times < 0 || !is_ready;
  }
};

using SumCreator = TestCreator<SumPlugin>;
using RepeatCreator = TestCreator<RepeatPlugin>;
REGISTER_TENSORRT_PLUGIN(SumCreator);
REGISTER_TENSORRT_PLUGIN(RepeatCreator);

ILayer* add_plugin(Rig& rig, const char* type, std::vector<ITensor*> inputs, const std::vector<PluginField>& fields) {
  const PluginFieldCollection all = {static_cast<int32_t>(fields.size()), fields.data()};
  IPluginV2* plugin = getPluginRegistry()->getPluginCreator(type, "1")->createPlugin("layer", &all);
  ILayer* layer = rig.network->addPluginV2(inputs.data(), inputs.size(), *plugin);
  plugin->destroy();
  return layer;
}

ILayer* add_plugin(Rig& rig, const char* type, ITensor& input, int32_t times) {
  return add_plugin(rig, type, {&input}, {{"times", &times, PluginFieldType::kINT32, 1}});
}

TEST(Plugins, AreConfiguredSerialisedRunAndDestroyed) {
  {
    Rig rig(implicit_batch);
    ITensor& x = *rig.network->addCast(rig.input({2, 2}), DataType::kHALF)->getOutput(0);
    rig.mark(add_plugin(rig, "Sum", x, 2));
    rig.mark(add_plugin(rig, "Sum", x, 3));
    EXPECT_THAT(sizes_of(rig.network->getOutput(0)->getDimensions()), ElementsAre(1));
    EXPECT_THAT(rig.run({counting(8)}, 2), ElementsAre(Floats{20, 52}, Floats{30, 78}));
  }
  EXPECT_EQ(live_plugins, 0);
}

TEST(Plugins, FollowDynamicShapes) {
  Rig rig(explicit_batch);
  rig.mark(add_plugin(rig, "Repeat", rig.input({-1, -1}), 2));
  const std::unique_ptr<IExecutionContext> context(rig.build()->createExecutionContext());
  ASSERT_TRUE(context->setBindingDimensions(0, Dims2(2, 1)));
  EXPECT_THAT(execute(*context, {{1, 2}}), ElementsAre(Floats{1, 1, 2, 2}));
  ASSERT_TRUE(context->setBindingDimensions(0, Dims2(1, 3)));
  EXPECT_THAT(execute(*context, {{1, 2, 3}}), ElementsAre(Floats{1, 2, 3, 1, 2, 3}));
}

TEST(Plugins, WithNoCreatorRunInTheProcessThatBuiltThem) {
  IPluginCreator& creator = *getPluginRegistry()->getPluginCreator("Sum", "1");
  Rig rig(implicit_batch);
  rig.mark(add_plugin(rig, "Sum", rig.input({2}), 2));
  const std::unique_ptr<IExecutionContext> serialised(rig.build()->createExecutionContext());
  EXPECT_FALSE(getPluginRegistry()->registerCreator(creator, ""));
  ASSERT_TRUE(getPluginRegistry()->deregisterCreator(creator));

  const int before = live_plugins;
  EXPECT_THAT(rig.run({{1, 2}}), ElementsAre(Floats{6}));
  EXPECT_THAT(rig.log.warnings, HasSubstr("\"Sum\" has no registered creator"));
  // The clone that was built from stays.
  EXPECT_EQ(std::exchange(live_plugins, before), before + 1);
  EXPECT_THAT(execute(*serialised, {{1, 2}}), ElementsAre());
  EXPECT_THAT(rig.log.errors, HasSubstr("no creator is registered for version \"1\" of the plugin \"Sum\""));
  EXPECT_TRUE(getPluginRegistry()->registerCreator(creator, ""));
}

TEST(Plugins, ThatRefuseAreReported) {
  Rig picky(implicit_batch);
  picky.mark(add_plugin(picky, "Sum", picky.input({2}), 0));
  EXPECT_THAT(picky.refusal(), HasSubstr("does not take tensor 0 as float32 in TensorFormat::kLINEAR"));

  Rig failing(implicit_batch);
  failing.mark(add_plugin(failing, "Sum", failing.input({2}), -1));
  EXPECT_THAT([&] { failing.run({{1, 2}}); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("enqueue gave 1")));
}

TEST(Plugins, IncludeEfficientNms) {
  Rig rig(explicit_batch);
  ASSERT_TRUE(initLibNvInferPlugins(&rig.log, ""));
  const float threshold = 0.25;
  const int32_t most = 2;
  ITensor* boxes = &rig.input({1, 3, 4});
  rig.mark(add_plugin(rig, "EfficientNMS_TRT", {boxes, &rig.input({1, 3, 1})},
                      {{"score_threshold", &threshold, PluginFieldType::kFLOAT32, 1},
                       {"max_output_boxes", &most, PluginFieldType::kINT32, 1}}));
  EXPECT_THAT(rig.run({{0, 0, 4, 4, 0, 0, 4, 5, 6, 6, 8, 8}, {0.8, 0.9, 0.3}}),
              ElementsAre(Floats{2}, near({0, 0, 4, 5, 6, 6, 8, 8}), near({0.9, 0.3}), Floats{0, 0}));
}

TEST(Plugins, IncludeStockOnesWithWeightsAndWords) {
  Rig rig(explicit_batch);
  ASSERT_TRUE(initLibNvInferPlugins(&rig.log, ""));
  const float scales[] = {2, 3};
  const float bias[] = {10, 20};
  const float epsilon = 0;
  ITensor* x = &rig.input({1, 2, 1, 2});
  rig.mark(add_plugin(rig, "InstanceNormalization_TRT", {x},
                      {{"scales", scales, PluginFieldType::kFLOAT32, 2},
                       {"bias", bias, PluginFieldType::kFLOAT32, 2},
                       {"epsilon", &epsilon}}));
  ITensor* places = rig.network->addCast(rig.input({1, 2, 1, 2}), DataType::kINT32)->getOutput(0);
  const int32_t axis = 3;
  rig.mark(add_plugin(rig, "ScatterElements", {x, places, x},
                      {{"reduction", "add", PluginFieldType::kCHAR, 3}, {"axis", &axis, PluginFieldType::kINT32, 1}}));
  EXPECT_THAT(rig.run({{1, 3, 8, 4}, {0, 0, 1, 0}}), ElementsAre(near({8, 12, 23, 17}), Floats{5, 3, 12, 12}));
}

}  // namespace
}  // namespace compat
