#include <thread>

#include "backends/registry.hpp"
#include "engine/checks.hpp"
#include "engine/heap_count.hpp"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Gt;
using ::testing::HasSubstr;

class OnAGpu : public ::testing::Test {
 protected:
  /// Device memory that holds `value`, starting `offset` bytes into an allocation.
  void* upload(const Tensor& value, int offset = 0) {
    const int64_t bytes = std::ssize(value.bytes());
    void* address = static_cast<std::byte*>(blocks_.emplace_back(gpu->allocate(offset + bytes)).get()) + offset;
    gpu->copy(address, value.bytes().data(), bytes, CopyKind::to_device, nullptr);
    return address;
  }

  Tensor view(const void* address, const Ints& shape) const {
    return {DType::f32, shape, gpu->reach(address, 4 * product(shape)), nullptr};
  }

  static void enqueue(Context& context, const void* input, void* output, int64_t batch) {
    context.set_input_shape(0, std::array<int64_t, 2>{batch, 8});
    context.enqueue({&input, 1}, {&output, 1});
  }

  std::shared_ptr<FakeDevice> gpu = std::make_shared<FakeDevice>();

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

TEST(Context, RunsAnyBatch) {
  expect_runs_everywhere(two_layers, {{ramp({1, 8})}, {ramp({37, 8})}, {ramp({0, 8})}, {ramp({2, 8})}}, "softmax");
}

TEST(Context, RunsALargeBatchInSlicesOnTheCpu) {
  // Each item needs megabytes in between, and its odd sizes leave the slices' buffers unaligned.
  const std::string_view source = R"(
    x = input("x", f32[n, 701, 1])
    k = input("k", f32[1, 1, 701])
    a = mul(x, k)
    b = softmax(a, axis=1)
    c = softmax(b, axis=2)
    y = reduce(c, reduction=max, axes=[1])
    output("y", y)
    output("x", x))";
  Context context(engine_on(open_device({"cpu", 1}, {}), source));
  for (const int64_t batch : {7, 1, 6, 0}) {
    const std::vector<Tensor> inputs = {ramp({batch, 701, 1}), ramp({1, 1, 701})};
    expect_near(context.run(inputs), reference_results(source, inputs));
  }

  const std::vector<Tensor> inputs = {ramp({7, 701, 1}), ramp({1, 1, 701})};
  const std::vector<Tensor> outputs = context.run(inputs);
  const Tensor arena(DType::u8, {context.arena_bytes() + 256});
  std::ranges::fill(arena.bytes(), std::byte{0x5a});
  context.use_arena(arena.bytes().data() + -reinterpret_cast<uintptr_t>(arena.bytes().data()) % 256,
                    context.arena_bytes());
  expect_near(context.run(inputs), outputs);
  EXPECT_GT(std::ranges::count(arena.bytes(), std::byte{0x5a}), std::ssize(arena.bytes()) / 2);
}

TEST(Context, GivesOutputsThatAliasInputsConstantsAndEachOther) {
  expect_runs_everywhere(R"(
    x = input("x", f32[n, 2])
    unused = input("unused", f32[3])
    a = exp(x)
    flat = reshape(a, shape=[2*n])
    k = constant(f32[2] {1, 2})
    b = softmax(a, axis=0)
    output("x", x)
    output("a", a)
    output("flat", flat)
    output("k", k)
    output("b", b))",
                         {{ramp({3, 2}), ramp({3})}, {ramp({0, 2}), ramp({3})}});
}

TEST_F(OnAGpu, RepeatedShapesCostOneStretchAndNothingElse) {
  Context context(engine_on(gpu, two_layers));
  const void* input = upload(ramp({64, 8}));
  void* output = upload(ramp({64, 4}));
  for (const int batch : {64, 3}) enqueue(context, input, output, batch);
  expect_near({view(output, {3, 4})}, reference_results(two_layers, {view(input, {3, 8})}));

  gpu->counts = {};
  gpu->settings.idle = true;
  const int64_t before = heap_allocations();
  for (const int batch : {3, 64, 64, 3}) enqueue(context, input, output, batch);
  EXPECT_EQ(heap_allocations(), before);
  EXPECT_EQ(gpu->counts.segments, 4);
  EXPECT_EQ(gpu->counts.allocations + gpu->counts.copies + gpu->counts.waits, 0);
}

TEST_F(OnAGpu, ACapturedRunTakesTheLimitOfASizeThatItCannotWaitFor) {
  Context context(engine_on(gpu, R"(
    x = input("x", f32[n, 8])
    least = reduce(x, reduction=min, axes=[0, 1])  none = mul(least, 0)  two = add(none, 2)  count = cast(two, to=i64)
    bind(count, symbols=[m], limits=[n])
    rows = slice(x, starts=[0, 0], steps=[1, 1], shape=[m, 8])  y = reduce(rows, axes=[0])  output("y", y))"));
  const void* input = upload(ramp({5, 8}));
  void* output = upload(ramp({1, 8}));
  const std::string sum = R"(x = input("x", f32[n, 8])  y = reduce(x, axes=[0])  output("y", y))";
  enqueue(context, input, output, 5);
  expect_near({view(output, {1, 8})}, reference_results(sum, {view(input, {2, 8})}));

  gpu->settings.is_captured = true;
  gpu->counts = {};
  enqueue(context, input, output, 5);
  EXPECT_EQ(gpu->counts.waits, 0);
  expect_near({view(output, {1, 8})}, reference_results(sum, {view(input, {5, 8})}));
}

TEST_F(OnAGpu, StagesBuffersThatAreNotAligned) {
  Context context(engine_on(gpu, two_layers));
  void* output = upload(ramp({5, 4}), 4);
  enqueue(context, upload(ramp({5, 8}), 8), output, 5);
  expect_near({view(output, {5, 4})}, reference_results(two_layers, {ramp({5, 8})}));
}

TEST_F(OnAGpu, AnEmptyBatchNeedsNoBuffersAndMakesNoCalls) {
  Context context(engine_on(gpu, two_layers));
  gpu->counts = {};
  enqueue(context, nullptr, nullptr, 0);
  EXPECT_EQ(gpu->counts.segments, 0);
  EXPECT_EQ(context.output_shape(0), Ints({0, 4}));
}

TEST_F(OnAGpu, RefusesMissingAndOverlappingBuffers) {
  Context context(engine_on(gpu, two_layers));
  void* buffer = upload(ramp({2, 8}));
  EXPECT_THAT(error_of([&] { enqueue(context, nullptr, buffer, 2); }), HasSubstr("input \"x\" needs a buffer of 64"));
  EXPECT_THAT(error_of([&] { enqueue(context, buffer, nullptr, 2); }), HasSubstr("output \"y\" needs 32 bytes"));
  EXPECT_THAT(error_of([&] { enqueue(context, buffer, buffer, 2); }), HasSubstr("\"y\" overlaps input \"x\""));
}

TEST_F(OnAGpu, ErrorsNameTheInput) {
  const Engine engine = engine_on(gpu, R"(
    a = input("a", f32[n, 2])
    b = input("b", f32[n, m])
    c = matmul(a, b)
    output("c", c))");
  Context context(engine);
  const auto refusal = [&](const std::vector<Tensor>& inputs) { return error_of([&] { context.run(inputs); }); };
  EXPECT_THAT(error_of([&] { context.output_shape(0); }), HasSubstr("input \"a\" is f32[n, 2], so its shape must be"));
  EXPECT_THAT(refusal({ramp({1, 2})}), HasSubstr("expected 2 inputs [\"a\", \"b\"], but was given 1"));
  EXPECT_THAT(refusal({ramp({2}), ramp({1, 2})}), AllOf(HasSubstr("input \"a\""), HasSubstr("expected 2 axes")));
  EXPECT_THAT(refusal({ramp({1, 3}), ramp({1, 2})}), HasSubstr("fixes axis 1 at 2"));
  EXPECT_THAT(refusal({ramp({1, 2}), Tensor(DType::i32, {1, 2})}),
              HasSubstr("\"b\" must be f32[n, m], but was given i32"));
  EXPECT_THAT(refusal({ramp({1, 2}), ramp({3, 2})}), HasSubstr("\"b\" has n = 3 on axis 0, but input \"a\" has n = 1"));
  EXPECT_THAT(refusal({ramp({1, 2}), ramp({1, 5})}), HasSubstr("m = 5, from input \"b\", axis 1"));
  EXPECT_THAT(error_of([&] { engine.input_index("z"); }), HasSubstr("no input \"z\": the model has \"a\", \"b\""));
  EXPECT_EQ(context.run({ramp({3, 2}), ramp({3, 2})})[0].shape(), Ints({3, 3}));
}

TEST_F(OnAGpu, RefusesShapesToTuneForThatTheModelCannotTake) {
  const auto refusal = [&](const NamedShapes& shapes) {
    return error_of([&] { engine_on(gpu, two_layers, {.shapes = {shapes}}); });
  };
  EXPECT_THAT(refusal({{"z", {1, 8}}}), HasSubstr("given for \"z\", but the model's inputs are [\"x\"]"));
  EXPECT_THAT(refusal({{"x", {1, 9}}}), HasSubstr("input \"x\" must have the shape [n, 8]"));
}

TEST_F(OnAGpu, TheNearestPlanServesAShape) {
  const Engine engine = engine_on(gpu, two_layers, {.shapes = {{{"x", {2, 8}}}, {{"x", {64, 8}}}, {{"x", {2, 8}}}}});
  EXPECT_EQ(engine.describe().plans.size(), 2);
  EXPECT_THAT(engine.default_shapes(), ElementsAre(Ints{2, 8}));
  Context context(engine);
  for (const auto& [batch, tactic] : {std::pair(2, "tuned"), {64, "tuned"}, {40, "general"}}) {
    expect_near(context.run({ramp({batch, 8})}), reference_results(two_layers, {ramp({batch, 8})}));
    EXPECT_THAT(context.kernels(), Each(Field(&KernelDescription::tactic, tactic)));
  }
}

TEST_F(OnAGpu, OnlyPackedWeightsStayAndOnlyOnce) {
  // The device reads operands densely, so the broadcast is work of its own, on constants alone.
  const std::string_view source = R"(
    x = input("x", f32[n, 64])
    w = constant(f32[2, 64])
    r = reshape(w, shape=[2, 1, 64])
    many = broadcast(r, shape=[2, 2048, 64])
    packed = reshape(many, shape=[4096, 64])
    y = matmul(x, packed)
    output("y", y))";
  const Engine engine = engine_on(gpu, source, {.shapes = {{{"x", {1, 64}}}, {{"x", {9, 64}}}}});
  EXPECT_EQ(gpu->counts.calls, 1);
  EXPECT_EQ(gpu->bytes_in_use(), 4096 * 64 * 4);
  EXPECT_EQ(engine.describe().device_weight_bytes, 4096 * 64 * 4);
  expect_near(Context(engine).run({ramp({1, 64})}), reference_results(source, {ramp({1, 64})}));
  EXPECT_EQ(gpu->counts.calls, 2);
}

TEST_F(OnAGpu, SaysWhatFallsBackOnTheHost) {
  gpu->settings = {"sm_0", {"softmax"}};
  LogBook book;
  const Engine engine = engine_on(gpu, two_layers, {}, book.log());
  EXPECT_THAT(book.lines, ElementsAre(AllOf(HasSubstr("softmax"), HasSubstr("on the host"))));
  const std::vector<KernelDescription> kernels = engine.describe().plans[0].kernels;
  ASSERT_EQ(kernels.size(), 3);
  EXPECT_FALSE(kernels[1].on_host);
  EXPECT_TRUE(kernels[2].on_host);
}

TEST_F(OnAGpu, TimesAndProfilesWithInputsOnTheDevice) {
  Context context(engine_on(gpu, two_layers));
  gpu->counts = {};
  EXPECT_THAT(context.time({ramp({4, 8})}, 3), ElementsAre(Gt(0), Gt(0), Gt(0)));
  EXPECT_EQ(gpu->counts.copies, 1);

  const std::vector<KernelDescription> profile = context.profile({ramp({4, 8})}, 3);
  ASSERT_EQ(profile.size(), 3);
  EXPECT_EQ(profile[0].operation, "matmul + tanh");
  EXPECT_EQ(profile[1].flops, 2 * 4 * 16 * 4);
  EXPECT_EQ(profile[2].bytes, 2 * 4 * 4 * 4);
  EXPECT_THAT(profile, Each(Field(&KernelDescription::milliseconds, Gt(0))));
}

TEST_F(OnAGpu, ContextsShareTheCallersArena) {
  const Engine engine = engine_on(gpu, two_layers);
  Context first(engine);
  Context second(engine);
  first.set_input_shape(0, Ints{16, 8});
  const int64_t bytes = first.arena_bytes();
  const std::shared_ptr<void> arena = gpu->allocate(bytes);
  const void* input = upload(ramp({16, 8}));
  void* output = upload(ramp({16, 4}));
  gpu->counts = {};
  for (Context* context : {&first, &second}) {
    context->use_arena(arena.get(), bytes);
    enqueue(*context, input, output, 16);
    expect_near({view(output, {16, 4})}, reference_results(two_layers, {ramp({16, 8})}));
  }
  EXPECT_EQ(gpu->counts.allocations, 0);
  EXPECT_THAT(error_of([&] { first.run({ramp({99, 8})}); }), HasSubstr(text("the one given has {}", bytes)));
  first.use_arena(nullptr, 0);
  EXPECT_EQ(first.run({ramp({99, 8})})[0].shape(), Ints({99, 4}));
}

TEST_F(OnAGpu, MemoryStaysFlatAsShapesChange) {
  Context context(engine_on(gpu, two_layers));
  gpu->settings.idle = true;
  context.run({ramp({600, 8})});
  const int64_t in_use = gpu->bytes_in_use();
  for (int batch = 1; batch < 600; ++batch) context.run({Tensor(DType::f32, {batch, 8})});
  EXPECT_EQ(gpu->bytes_in_use(), in_use);
}

TEST_F(OnAGpu, RunningOutOfMemoryAnywhereLeaksNothingAndCanBeRetried) {
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    gpu->counts = {};
    gpu->settings.failing_allocation = failures + 1;
    std::optional<Context> context;
    const auto attempt = [&] {
      if (!context) context.emplace(engine_on(gpu, two_layers));
      expect_near(context->run({ramp({3, 8})}), reference_results(two_layers, {ramp({3, 8})}));
    };
    failed = error_of(attempt) == "the fake GPU is out of memory";
    attempt();
    context.reset();
    EXPECT_EQ(gpu->bytes_in_use(), 0);
  }
  EXPECT_GE(failures, 4);
}

TEST_F(OnAGpu, AContextKeepsItsEngineAndDeviceAlive) {
  const std::weak_ptr<Device> watched = gpu;
  auto context = std::make_unique<Context>(engine_on(gpu, two_layers));
  gpu.reset();
  expect_near(context->run({ramp({2, 8})}), reference_results(two_layers, {ramp({2, 8})}));
  context.reset();
  EXPECT_TRUE(watched.expired());
}

TEST_F(OnAGpu, StateStaysOnTheDeviceUntilItIsReset) {
  Context context(engine_on(gpu, R"(
    x = input("x", f32[n])
    sum = input("sum", f32[n])
    next = add(sum, x)
    y = neg(next)
    output("y", y)
    output("next", next))"));
  context.link_state(1, 1);
  const auto step = [&] { return numbers_in(context.run({floats({2}, {1, 10}), {}})[0]); };
  EXPECT_THAT(step(), ElementsAre(-1, -10));
  EXPECT_THAT(step(), ElementsAre(-2, -20));
  gpu->counts = {};
  EXPECT_THAT(step(), ElementsAre(-3, -30));
  EXPECT_EQ(gpu->counts.copies, 2);
  EXPECT_EQ(gpu->counts.allocations, 0);
  EXPECT_THAT(numbers_in(context.state(1)), ElementsAre(3, 30));

  EXPECT_THAT(error_of([&] { context.run({ramp({3}), {}}); }), HasSubstr("input \"sum\" has n = 2"));
  context.set_state(1, floats({2}, {5, 6}));
  EXPECT_THAT(step(), ElementsAre(-6, -16));
  context.reset_state();
  EXPECT_THAT(numbers_in(context.state(1)), ElementsAre(0, 0));
  EXPECT_THAT(step(), ElementsAre(-1, -10));
  EXPECT_THAT(error_of([&] { context.state(0); }), HasSubstr("input \"x\" holds no state"));
  EXPECT_THAT(error_of([&] { context.link_state(0, 1); }), HasSubstr("already holds a state"));
}

TEST_F(OnAGpu, AStateMayGrow) {
  Context context(engine_on(gpu, R"(
    x = input("x", f32[n, 1])
    past = input("past", f32[n, length])
    present = concat(past, x, axis=1)
    total = reduce(present, axes=[1])
    output("total", total)
    output("present", present))"));
  EXPECT_THAT(error_of([&] { context.link_state(2, 1); }), HasSubstr("there is no output 2"));
  context.link_state(1, 1);
  for (int step = 1; step <= 300; ++step) {
    ASSERT_THAT(numbers_in(context.run({floats({2, 1}, {1, 2}), {}})[0]), ElementsAre(step, 2 * step));
  }
  EXPECT_EQ(context.state(1).shape(), Ints({2, 300}));
  EXPECT_LT(gpu->counts.allocations, 60);
}

TEST_F(OnAGpu, ACacheGrowsInPlaceUnlessPlanningIsForbidden) {
  const Engine built = engine_on(gpu, R"(
    x = input("x", f32[2, new, 8])
    past = input("past", f32[2, length, 8])
    present = concat(past, x, axis=1)
    total = reduce(present, axes=[1, 2])
    output("total", total)
    output("present", present))");
  const std::string file = bytes_of(built);
  for (const bool may_plan : {true, false}) {
    Context context(Engine::load(borrow(file), gpu, {.replan = may_plan}));
    context.link_state(1, 1);
    const auto is_write = [](const KernelDescription& kernel) {
      return kernel.operation.find("write") != std::string::npos;
    };
    const Tensor x = floats({2, 50, 8}, std::vector<double>(800, 0.5));
    for (int step = 1; step <= 12; ++step) ASSERT_THAT(numbers_in(context.run({x, {}})[0]), Each(200 * step));
    EXPECT_EQ(std::ranges::any_of(context.kernels(), is_write), may_plan);
    EXPECT_EQ(context.output_shape(1), Ints({2, 650, 8}));
    EXPECT_EQ(numbers_in(context.state(1)), std::vector<double>(2 * 600 * 8, 0.5));

    context.set_state(1, ramp({2, 3, 8}));
    context.run({ramp({2, 0, 8}), {}});
    expect_near({context.state(1)}, {ramp({2, 3, 8})});
    context.reset_state();
    EXPECT_THAT(numbers_in(context.run({x, {}})[0]), Each(200));
  }
}

TEST(Context, EightThreadsShareOneEngine) {
  const Engine engine = engine_on(open_device({"cpu", 2}, {}), two_layers);
  std::vector<std::jthread> threads;
  for (int batch = 1; batch <= 8; ++batch) {
    threads.emplace_back([&engine, batch] {
      const std::vector<Tensor> expected = reference_results(two_layers, {ramp({batch, 8})});
      Context context(engine);
      for (int round = 0; round < 20; ++round) expect_near(context.run({ramp({batch, 8})}), expected);
    });
  }
}

TEST(Context, AMemoryLimitCoversAllContextsAndLeavesThemUsable) {
  // A row needs 80 bytes of arena, so 10,000 rows fit in one context but not in two.
  const Engine engine = engine_on(open_device({"reference", 0, {.limit = 900000}}, {}), two_layers);
  Context second(engine);
  {
    Context first(engine);
    first.run({ramp({9900, 8})});
    first.run({ramp({10000, 8})});  // There is no room to spare.
    EXPECT_THAT(error_of([&] { second.run({ramp({10000, 8})}); }), HasSubstr("of the memory limit of 900000"));
    expect_near(second.run({ramp({3, 8})}), reference_results(two_layers, {ramp({3, 8})}));
  }
  EXPECT_EQ(second.run({ramp({10000, 8})})[0].shape(), Ints({10000, 4}));
}

TEST(Devices, AreChosenByName) {
  EXPECT_EQ(open_device({"reference"}, {})->target(), "reference");
  EXPECT_EQ(open_device({"none"}, {}), nullptr);
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:0x", ""}) {
    EXPECT_THAT(error_of([&] { open_device({name}, {}); }), HasSubstr("choose auto, cuda, cuda:N, cpu or reference"));
  }
  LogBook book;
  const std::shared_ptr<Device> best = open_device({}, book.log());
  EXPECT_THAT(book.lines, ElementsAre(HasSubstr(best->description())));
}

}  // namespace
}  // namespace ingot
