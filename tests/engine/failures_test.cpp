// What a caller hears of a run that fails on the device, and how the engine mends an overflow.

#include <thread>

#include "backends/registry.hpp"
#include "engine/checks.hpp"
#include "onnx/network.hpp"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// y = 1000 x, in two products, and then a third that a tanh keeps out of harm's way.
GraphPtr amplifier() {
  Network network;
  const auto times = [&](const std::string& name, Value x, double gain) {
    const Value weights = network.add_constant("", floats({2, 2}, {gain, 0, 0, gain}));
    return network.add("MatMul", {x, weights}, {}, {.name = name})[0];
  };
  const Value y = times("second", times("first", network.add_input("x", {DType::f32, {1, 2}}), 1000), 1);
  network.mark_output("y", y);
  network.mark_output("z", times("third", network.add("Tanh", {y})[0], 2));
  return network.graph();
}

GraphPtr lookup() {
  Network network;
  const Value table = network.add_constant("", floats({3}, {10, 20, 30}));
  const Value indices = network.add_input("i", {DType::i64, {}});
  network.mark_output("y", network.add("Gather", {table, indices}, {}, {.name = "embedding"})[0]);
  return network.graph();
}

class Failures : public ::testing::Test {
 protected:
  Engine in_fp16() { return Engine::build(*amplifier(), gpu, {.precision = Precision::fp16}); }

  void enqueue(Context& context, const Tensor& input, Stream stream = nullptr) {
    gpu->copy(input_.get(), input.bytes().data(), input.byte_count(), CopyKind::to_device, nullptr);
    const void* inputs[] = {input_.get()};
    void* outputs[] = {output_.get(), other_output_.get()};
    context.enqueue(inputs, std::span(outputs).first(context.engine().outputs().size()), stream);
  }

  float first_output() const { return *reinterpret_cast<const float*>(gpu->reach(output_.get(), 4)); }

  static std::vector<DType> operand_types(Context& context) {
    std::vector<DType> types;
    for (const KernelDescription& kernel : context.kernels()) {
      if (kernel.operation.find("matmul") != std::string::npos) types.push_back(kernel.inputs.at(1).dtype);
    }
    return types;
  }

  std::shared_ptr<FakeDevice> gpu = std::make_shared<FakeDevice>();
  const Tensor large = floats({1, 2}, {100, 1});

 private:
  std::shared_ptr<void> input_ = gpu->allocate(16);
  std::shared_ptr<void> output_ = gpu->allocate(16);
  std::shared_ptr<void> other_output_ = gpu->allocate(16);
};

TEST_F(Failures, AnEnqueuedRunReportsOnceAtTheNextCallThatRunsWaitsOrAsks) {
  const Engine engine = Engine::build(*lookup(), gpu, {});
  Context context(engine);
  const std::function<void()> calls[] = {
      [&] { context.wait(); }, [&] { context.check(); }, [&] { engine.synchronize(nullptr); },
      [&] { enqueue(context, number(DType::i64, 0)); }, [&] { context.run({number(DType::i64, 0)}); }};
  for (const auto& call : calls) {
    enqueue(context, number(DType::i64, 7));
    EXPECT_THAT(error_of(call),
                AllOf(HasSubstr("enqueued"), HasSubstr("\"embedding\": the index 7"), HasSubstr("size 3")));
    EXPECT_NO_THROW(call());
  }
}

TEST_F(Failures, AWaitHearsOfItsOwnStreamAloneAndOfContextsThatAreGone) {
  const Engine engine = Engine::build(*lookup(), gpu, {});
  int stream = 0;
  {
    Context context(engine);
    enqueue(context, number(DType::i64, -4), &stream);
  }
  const Context another(engine);
  EXPECT_NO_THROW(engine.synchronize(nullptr));
  EXPECT_THAT(error_of([&] { engine.synchronize(&stream); }), HasSubstr("the index -4"));
}

TEST_F(Failures, ARunThatSucceedsAddsNoWait) {
  Context context(in_fp16());
  gpu->counts = {};
  enqueue(context, floats({1, 2}, {1, 1}));
  context.check();
  EXPECT_EQ(gpu->counts.waits, 1) << "the one of the test's own upload";
  EXPECT_EQ(first_output(), 1000);
}

TEST_F(Failures, AnOverflowWidensOnlyWhatItReachesAndIsLoggedOnce) {
  const Engine engine = in_fp16();
  Context context(engine);
  Context other(engine);
  LogBook book;
  context.set_log(book.log().on_message);
  other.set_log(book.log().on_message);
  EXPECT_THAT(operand_types(context), ElementsAre(DType::f16, DType::f16, DType::f16));
  for (Context* each : {&context, &context, &other})
    EXPECT_THAT(numbers_in(each->run({large})[0]), ElementsAre(1e5, 1e3));
  EXPECT_THAT(book.lines, ElementsAre(HasSubstr("\"first\" overflowed FP16")));
  EXPECT_THAT(operand_types(other), ElementsAre(DType::f32, DType::f32, DType::f16));

  Context saved(Engine::load(borrow(bytes_of(engine)), gpu, {.replan = false}));
  EXPECT_THAT(numbers_in(saved.run({large})[0]), ElementsAre(1e5, 1e3));
}

TEST_F(Failures, AnEnqueuedOverflowIsAnErrorAndTheNextRunIsRight) {
  Context context(Engine::load(borrow(bytes_of(in_fp16())), gpu, {}));
  const std::shared_ptr<void> arena = gpu->allocate(context.arena_bytes());
  context.use_arena(arena.get(), context.arena_bytes());
  enqueue(context, large);
  EXPECT_THAT(error_of([&] { context.wait(); }), AllOf(HasSubstr("\"first\" overflowed"), HasSubstr("run again")));
  enqueue(context, large);
  context.wait();
  EXPECT_EQ(first_output(), 1e5);
}

TEST_F(Failures, AnEngineThatCannotPlanNamesTheLayerAndTheCure) {
  Context context(Engine::load(borrow(bytes_of(in_fp16())), gpu, {.replan = false}));
  EXPECT_THAT(error_of([&] { context.run({large}); }),
              AllOf(HasSubstr("\"first\" overflowed"), HasSubstr("first=fp32")));
  EXPECT_THAT(numbers_in(context.run({floats({1, 2}, {1, 2})})[0]), ElementsAre(1000, 2000));
}

TEST_F(Failures, ARunThatIsDoneAgainOrFailsMovesTheStateOnOnceOrNotAtAll) {
  Context context(in_fp16());
  context.link_state(0, 0);
  context.set_state(0, large);
  context.run({Tensor()});
  EXPECT_THAT(numbers_in(context.state(0)), ElementsAre(1e5, 1e3));

  Context unmendable(Engine::load(borrow(bytes_of(in_fp16())), gpu, {.replan = false}));
  unmendable.link_state(0, 0);
  unmendable.set_state(0, large);
  EXPECT_THAT(error_of([&] { unmendable.run({Tensor()}); }), Not(HasSubstr("enqueued")));
  EXPECT_THAT(numbers_in(unmendable.state(0)), ElementsAre(100, 1));
}

TEST_F(Failures, ThreadsThatOverflowTogetherWidenOnce) {
  const Engine engine = Engine::build(*amplifier(), open_device({"cpu", 1}, {}), {.precision = Precision::fp16});
  std::atomic<int> lines = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Context context(engine);
      context.set_log([&](Severity, const std::string& line) { lines += line.starts_with("node \"first\"") ? 1 : 0; });
      EXPECT_THAT(numbers_in(context.run({large})[0]), ElementsAre(1e5, 1e3));
    });
  }
  threads.clear();
  EXPECT_EQ(lines, 1);
}

TEST(Cancellation, StopsALongRunAndLeavesTheContextUsable) {
  const std::string_view source = R"(
    trips = input("trips", i64[])
    x = input("x", f32[2])
    yes = constant(bool[] {1})
    y = loop(trips, yes, x, carried=1, results=[f32[2]],
      body={
        i = input("i", i64[])
        a = input("a", f32[2])
        b = neg(a)
        yes = constant(bool[] {1})
        output("go", yes)
        output("a", b)
      })
    output("y", y))";
  Context context(engine_on(open_device({"cpu", 1}, {}), source));
  context.set_cancellation([] { return true; });
  EXPECT_THAT(error_of([&] { context.run({number(DType::i64, INT64_MAX), floats({2}, {1, 2})}); }),
              HasSubstr("cancelled"));
  context.set_cancellation({});
  EXPECT_THAT(numbers_in(context.run({number(DType::i64, 3), floats({2}, {1, 2})})[0]), ElementsAre(-1, -2));
}

}  // namespace
}  // namespace ingot
