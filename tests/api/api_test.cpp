#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <ingot/ingot.hpp>
#include <sstream>
#include <thread>

#include "api/failure.hpp"

namespace ingot {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr const char* digits_path = INGOT_EXAMPLES "/digits/digits.onnx";

Tensor wave(const Shape& shape, float frequency) {
  Tensor tensor(INGOT_FLOAT32, shape);
  for (size_t index = 0; index < tensor.count(); ++index)
    tensor.data<float>()[index] = std::sin(frequency * (index + 1));
  return tensor;
}

/// y = x * x + 1, for any number of pairs.
Network squares() {
  Network network;
  const Value x = network.add_input("x", INGOT_FLOAT32, {"batch", 2});
  network.add_output(
      "y", network.add("Add", {network.add("Mul", {x, x}), network.add_constant(Tensor::of<float>({}, {1}))}));
  return network;
}

void expect_squares(const Engine& engine) {
  const Tensor y = Context(engine).run({Tensor::of<float>({2, 2}, {1, 2, 3, 4})}).at(0);
  EXPECT_THAT(y.shape(), ElementsAre(2, 2));
  EXPECT_THAT(y.values<float>(), ElementsAre(2, 5, 10, 17));
}

TEST(ApiEngine, KeepsItsNoteInTheFileAndThroughARebuild) {
  EXPECT_EQ(Engine::build(squares(), on_cpu()).note(), "");
  const std::string file = Engine::build(squares(), on_cpu().note("cat\ndog")).serialize();
  const Engine engine = Engine::load_memory(file.data(), file.size(), on_cpu());
  EXPECT_EQ(engine.note(), "cat\ndog");
  EXPECT_EQ(engine.rebuild(on_cpu()).note(), "cat\ndog");
  EXPECT_EQ(engine.rebuild(on_cpu().note("bird")).note(), "bird");
}

TEST(ApiNetwork, ConnectsAModelToItsOwnValuesUnderTheSameNames) {
  const Network plain = Network::from_file(digits_path);
  const std::string input = plain.inputs()[0].name();
  const std::string output = plain.outputs()[0].name();
  Shape shape = plain.inputs()[0].shape();
  shape[0] = 3;
  const Tensor pixels = wave(shape, 0.7F);

  Network network;
  const Value wide = network.add_input(input, INGOT_FLOAT64, {shape.begin(), shape.end()});
  network.connect({network.add("Cast", {wide}, {{"to", INGOT_FLOAT32}})});
  network.parse_file(digits_path);
  network.add_output(output, network.add("Cast", {network.find(output)}, {{"to", INGOT_FLOAT64}}));
  EXPECT_EQ(network.outputs().size(), 1);
  EXPECT_EQ(network.outputs()[0].shape()[0], 3);
  EXPECT_THAT(network.describe_nodes(), AllOf(HasSubstr(R"("type":"Softmax")"), HasSubstr(output)));

  const Tensor found = Context(Engine::build(network, on_cpu())).run({pixels.convert(INGOT_FLOAT64)}).at(0);
  const Tensor expected = Context(Engine::build(plain, on_cpu())).run({pixels}).at(0);
  EXPECT_THAT(found.convert(INGOT_FLOAT32).values<float>(), Pointwise(FloatNear(1e-6), expected.values<float>()));

  network.connect({wide, wide});
  EXPECT_THAT(failure_of([&] { network.parse_file(digits_path); }), HasSubstr("1 inputs, but 2 were connected"));
}

TEST(ApiMemory, ComesFromTheCallersAllocatorAndAllGoesBack) {
  const auto allocate = [](void* held, size_t bytes) {
    *static_cast<size_t*>(held) += bytes;
    return operator new(bytes, std::align_val_t{256});
  };
  const auto release = [](void* held, void* memory, size_t bytes) {
    *static_cast<size_t*>(held) -= bytes;
    operator delete(memory, std::align_val_t{256});
  };
  size_t held = 0;
  {
    const Engine engine = Engine::build(squares(), on_cpu().allocator(allocate, release, &held));
    expect_squares(engine);
    EXPECT_GT(held, 0);
  }
  EXPECT_EQ(held, 0);

  const auto refusal = [&](const Options& options, ingot_status status) {
    return failure_of([&] { Engine::build(squares(), options); }, status);
  };
  EXPECT_THAT(
      refusal(on_cpu().allocator([](void*, size_t) -> void* { return nullptr; }, release, &held), INGOT_ERROR_MEMORY),
      HasSubstr("the allocator refused"));
  EXPECT_THAT(refusal(Options().allocator(allocate, release, &held), INGOT_ERROR_INVALID),
              HasSubstr("name the device"));
  EXPECT_THAT(refusal(on_cpu().memory_limit(1), INGOT_ERROR_MEMORY), HasSubstr("memory limit of 1 "));
  EXPECT_THAT(failure_of([&] { Options().allocator(allocate, nullptr, nullptr); }), HasSubstr("both functions"));
}

TEST(ApiTensor, ConvertsAndRefusesWhatDoesNotFit) {
  EXPECT_THAT(Tensor::of<double>({2}, {0.1, -3}).convert(INGOT_FLOAT32).values<float>(), ElementsAre(0.1F, -3));
  const int64_t beyond_double = (int64_t{1} << 62) + 1;
  EXPECT_THAT(Tensor::of<int64_t>({1}, {beyond_double}).convert(INGOT_UINT64).values<uint64_t>(),
              ElementsAre(beyond_double));
  EXPECT_THAT(failure_of([] { Tensor::of<int64_t>({2}, {1, 300}).convert(INGOT_UINT8); }),
              HasSubstr("element 1 is 300"));
  EXPECT_THAT(failure_of([] { Tensor::of<int32_t>({1}, {-1}).convert(INGOT_UINT64); }),
              HasSubstr("uint64 cannot hold"));
}

TEST(ApiTensor, RefusesBadArguments) {
  EXPECT_THAT(failure_of([] { Tensor(99, {1}); }), HasSubstr("99 is no data type"));
  EXPECT_THAT(failure_of([] { Tensor(INGOT_FLOAT32, {2, -1}); }), HasSubstr("negative size"));
  EXPECT_THAT(failure_of([] { Tensor::of<float>({3}, {1, 2}); }), HasSubstr("needs 3 values"));
  EXPECT_THAT(failure_of([] { Tensor(INGOT_INT64, {1}).values<float>(); }), HasSubstr("holds int64, not float32"));
}

TEST(ApiTensor, SurvivesOnnxFormat) {
  const std::string message = Tensor::of<int16_t>({1, 2}, {-7, 9}).to_onnx("pair");
  std::string name;
  const Tensor tensor = Tensor::from_onnx(message.data(), message.size(), &name);
  EXPECT_EQ(name, "pair");
  EXPECT_THAT(tensor.shape(), ElementsAre(1, 2));
  EXPECT_THAT(tensor.values<int16_t>(), ElementsAre(-7, 9));
}

TEST(ApiNetwork, KnowsEachValuesTypeAsItGrows) {
  Network network;
  const Value x = network.add_input("x", INGOT_FLOAT16, {"batch", 6});
  const std::vector<Value> halves = network.add(Node("Split", {{"axis", 1}, {"num_outputs", 2}}), {x}, 2);
  const Value stacked = network.add("Concat", halves, {{"axis", 0}});
  EXPECT_EQ(stacked.type(), INGOT_FLOAT16);
  EXPECT_THAT(stacked.shape(), ElementsAre(INGOT_DYNAMIC, 3));
  EXPECT_THAT(stacked.shape_text(), ElementsAre("2*batch", "3"));
}

TEST(ApiNetwork, NamesTheNodeThatFailsAndStaysUsable) {
  Network network = squares();
  const Value x = network.find("x");
  const Value w = network.add_constant(wave({5, 4}, 1));
  EXPECT_THAT(failure_of([&] { network.add(Node("MatMul").name("head"), {x, w}, 1); }),
              AllOf(HasSubstr("head"), HasSubstr("2"), HasSubstr("5")));
  EXPECT_THAT(failure_of([&] { network.add("Frobnicate", {x}); }, INGOT_ERROR_UNSUPPORTED), HasSubstr("Frobnicate"));
  EXPECT_THAT(failure_of([&] { network.add("Relu", {squares().find("x")}); }), HasSubstr("another network"));
  EXPECT_THAT(failure_of([&] { network.find("z"); }), HasSubstr("no value named \"z\""));
  expect_squares(Engine::build(network, on_cpu()));
}

TEST(ApiNetwork, CopiesConstants) {
  Network network;
  const Tensor constant = Tensor::of<float>({1}, {3});
  network.add_output("y",
                     network.add("Mul", {network.add_input("x", INGOT_FLOAT32, {1}), network.add_constant(constant)}));
  constant.data<float>()[0] = 0;
  Context context(Engine::build(network, on_cpu()));
  EXPECT_THAT(context.run({Tensor::of<float>({1}, {2})}).at(0).values<float>(), ElementsAre(6));
}

TEST(ApiNetwork, ExtendsAModelParsedFromMemory) {
  Network network;
  {
    const std::string model = (std::ostringstream() << std::ifstream(digits_path, std::ios::binary).rdbuf()).str();
    network.parse_memory(model.data(), model.size());
  }
  network.add_output("total", network.add("ReduceSum", {network.outputs().at(0)}, {{"keepdims", 0}}));
  const Engine engine = Engine::build(network, on_cpu());
  const std::vector<Tensor> outputs = Context(engine).run({wave({3, 1, 8, 8}, 1)});
  EXPECT_THAT(outputs.at(engine.output_index("total")).values<float>(), ElementsAre(FloatNear(3, 1e-5)));
}

TEST(ApiNetwork, BuildsAGruThatFollowsItsEquations) {
  constexpr int steps = 4;
  const Tensor w = wave({1, 3, 1}, 0.7F);
  const Tensor r = wave({1, 3, 1}, 1.3F);
  const Tensor x = wave({steps, 1, 1}, 2);
  Network network;
  const Node gru("GRU", {{"hidden_size", 1}, {"activations", {"Sigmoid", "Tanh"}}});
  const Value input = network.add_input("x", INGOT_FLOAT32, {"steps", 1, 1});
  network.add_output("y", network.add(gru, {input, network.add_constant(w), network.add_constant(r), Value()}, 2)[0]);

  std::vector<float> expected;
  float state = 0;
  for (const float item : x.values<float>()) {
    const auto gate = [&](int index, float hidden) {
      return w.data<float>()[index] * item + r.data<float>()[index] * hidden;
    };
    const float update = 1 / (1 + std::exp(-gate(0, state)));
    const float reset = 1 / (1 + std::exp(-gate(1, state)));
    state = (1 - update) * std::tanh(gate(2, reset * state)) + update * state;
    expected.push_back(state);
  }
  EXPECT_THAT(Context(Engine::build(network)).run({x}).at(0).values<float>(), Pointwise(FloatNear(1e-5), expected));
}

TEST(ApiNetwork, AWrongWeightCountNamesTheLayerAndBothSizes) {
  Network network;
  const std::vector<Value> inputs = {network.add_input("x", INGOT_FLOAT32, {"steps", 1, 5}),
                                     network.add_constant(wave({1, 16, 5}, 1)),
                                     network.add_constant(wave({1, 24, 8}, 1))};
  EXPECT_THAT(failure_of([&] { network.add(Node("GRU", {{"hidden_size", 8}}).name("encoder"), inputs, 1); }),
              AllOf(HasSubstr("encoder"), HasSubstr("16"), HasSubstr("24")));
}

TEST(ApiEngine, LoadsFromAFileAndFromMemory) {
  const Engine built = Engine::build(squares(), on_cpu().shape("x", {7, 2}));
  const std::string path = testing::TempDir() + "ingot api é.engine";
  built.save(path);
  EXPECT_TRUE(is_engine_file(path));
  const Engine loaded = Engine::load(path, on_cpu());
  std::remove(path.c_str());
  expect_squares(loaded);
  EXPECT_THAT(loaded.default_shape(0), ElementsAre(7, 2));

  std::string bytes = built.serialize();
  const Engine copied = Engine::load_memory(bytes.data(), bytes.size(), on_cpu());
  bytes.assign(bytes.size(), 'x');
  expect_squares(copied);
  expect_squares(copied.rebuild(Options().device("reference")));
}

TEST(ApiEngine, GivesEachKindOfFailureItsStatus) {
  EXPECT_THAT(failure_of([] { Engine::load("absent.engine"); }, INGOT_ERROR_FILE), HasSubstr("absent.engine"));
  EXPECT_THAT(failure_of([] { Engine::load(digits_path); }), HasSubstr("digits.onnx"));
  EXPECT_THAT(failure_of([] { Options().precision("int4"); }, INGOT_ERROR_UNSUPPORTED),
              HasSubstr("fp32, tf32, fp16, bf16, int8 or fp8"));
  EXPECT_THAT(failure_of([] { Engine::build(squares(), Options().device("cuda:99")); }, INGOT_ERROR_DEVICE),
              testing::Not("no error"));
}

TEST(ApiEngine, LogsAndCancelsThroughCallbacks) {
  std::vector<std::string> messages;
  Engine::build(squares(), Options().on_log([&](Severity, const std::string& line) { messages.push_back(line); }));
  EXPECT_THAT(messages, testing::Not(testing::IsEmpty())) << "the automatic device says which it chose";

  const auto cancel = [](const std::string&, int64_t, int64_t) { return false; };
  EXPECT_THAT(failure_of([&] { Engine::build(squares(), on_cpu().on_progress(cancel)); }, INGOT_ERROR_CANCELLED),
              HasSubstr("cancelled"));
  const auto complain = [](Severity, const std::string&) { throw std::logic_error("from the callback"); };
  EXPECT_THROW(Engine::build(squares(), Options().on_log(complain)), std::logic_error);
}

TEST(ApiContext, RunsOnTheCallersBuffersAndArena) {
  const Engine engine = Engine::build(Network::from_file(digits_path), on_cpu());
  const Tensor images = wave({5, 1, 8, 8}, 1);
  Context context(engine);
  context.set_input_shape(0, images.shape());
  const Tensor output(INGOT_FLOAT32, context.output_shape(0));

  std::vector<char> memory(context.arena_bytes() + 256);
  void* arena = memory.data();
  size_t room = memory.size();
  context.set_arena(std::align(256, context.arena_bytes(), arena, room), context.arena_bytes());
  context.enqueue({images.data()}, {output.data()});
  EXPECT_EQ(output.values<float>(), Context(engine).run({images}).at(0).values<float>());
  EXPECT_THAT(memory, testing::Contains(testing::Ne(0)));
}

TEST(ApiContext, AsksForOutputsWhoseSizeDependsOnData) {
  Network network;
  network.add_output("places", network.add("NonZero", {network.add_input("x", INGOT_FLOAT32, {4})}));
  Context context(Engine::build(network, on_cpu()));
  EXPECT_THAT(context.output_shape(0), ElementsAre(1, INGOT_DYNAMIC));

  Tensor places;
  context.set_output_allocator(
      [&](size_t, const Shape& shape, size_t) { return (places = Tensor(INGOT_INT64, shape)).data(); });
  context.enqueue({Tensor::of<float>({4}, {0, 2, 0, 5}).data()}, {nullptr});
  EXPECT_THAT(places.values<int64_t>(), ElementsAre(1, 3));
  EXPECT_THAT(context.output_shape(0), ElementsAre(1, 2));
}

TEST(ApiContext, KeepsStateBetweenRuns) {
  Network network;
  const Value sum =
      network.add("Add", {network.add_input("x", INGOT_FLOAT32, {1}), network.add_input("sum", INGOT_FLOAT32, {1})});
  network.add_output("negated", network.add("Neg", {sum}));
  network.add_output("next_sum", sum);
  Context context(Engine::build(network));
  context.link_state(1, 1);
  const auto step = [&](float x) { return context.run({Tensor::of<float>({1}, {x}), Tensor()}); };

  EXPECT_FALSE(step(2).at(1));
  EXPECT_THAT(step(3).at(0).values<float>(), ElementsAre(-5));
  EXPECT_THAT(context.state(1).values<float>(), ElementsAre(5));
  context.set_state(1, Tensor::of<float>({1}, {100}));
  EXPECT_THAT(step(1).at(0).values<float>(), ElementsAre(-101));
  context.reset_state();
  EXPECT_THAT(step(1).at(0).values<float>(), ElementsAre(-1));
}

TEST(ApiContext, NamesTheInputThatIsWrong) {
  Context context(Engine::build(squares(), on_cpu()));
  EXPECT_THAT(failure_of([&] { context.run({Tensor(INGOT_INT32, {1, 2})}); }), HasSubstr("\"x\""));
  EXPECT_THAT(failure_of([&] { context.run({Tensor(INGOT_FLOAT32, {1, 3})}); }), HasSubstr("\"x\""));
  EXPECT_THAT(failure_of([&] { context.run({Tensor()}); }), HasSubstr("\"x\""));
  EXPECT_THAT(failure_of([&] { context.run({}); }), HasSubstr("1 input"));
  EXPECT_THAT(failure_of([&] { context.set_input_shape(4, {1, 2}); }), HasSubstr("4"));
  EXPECT_THAT(failure_of([&] { context.output_shape(4); }), HasSubstr("4"));
}

TEST(ApiContext, SharesAnEngineBetweenThreads) {
  const Engine engine = Engine::build(squares());
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&] {
      for (int round = 0; round < 20; ++round) expect_squares(engine);
    });
  }
}

}  // namespace
}  // namespace ingot
