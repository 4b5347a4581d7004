#include "compat/rig.hpp"

namespace compat {
namespace {

using Operator = ElementWiseOperation;

ITensor& combine(Rig& rig, ITensor& left, Operator operation, ITensor& right) {
  return *rig.network->addElementWise(left, right, operation)->getOutput(0);
}

/// Adds a recurrence, and gives its value during a trip.
template <typename Next>
ITensor& recur(ILoop& loop, ITensor& first, const Next& next) {
  IRecurrenceLayer* layer = loop.addRecurrence(first);
  layer->setInput(1, next(*layer->getOutput(0)));
  return *layer->getOutput(0);
}

TEST(Loops, IterateAndStack) {
  Rig rig(explicit_batch);
  ILoop& loop = *rig.network->addLoop();
  loop.addTripLimit(rig.integers({}, {3}), TripLimit::kCOUNT);
  ITensor& column = *loop.addIterator(rig.input({2, 3}), 1, true)->getOutput(0);
  ITensor& sum = recur(loop, rig.constant({2}, {0, 100}),
                       [&](ITensor& now) -> ITensor& { return combine(rig, now, Operator::kSUM, column); });
  rig.mark(loop.addLoopOutput(sum, LoopOutput::kLAST_VALUE));
  EXPECT_THAT(sizes_of(rig.network->getOutput(0)->getDimensions()), ElementsAre(2));
  rig.mark(loop.addLoopOutput(sum, LoopOutput::kCONCATENATE, 1));
  ILoopOutputLayer* padded = loop.addLoopOutput(column, LoopOutput::kREVERSE);
  padded->setInput(1, rig.integers({}, {4}));
  rig.mark(padded);
  EXPECT_THAT(sizes_of(rig.network->getOutput(1)->getDimensions()), ElementsAre(2, 3));
  EXPECT_THAT(rig.run({counting(6)}),
              ElementsAre(Floats{6, 115}, Floats{0, 3, 5, 100, 106, 111}, Floats{0, 0, 1, 4, 2, 5, 3, 6}));
}

TEST(Loops, TestTheirConditionBeforeEachTrip) {
  Rig rig(explicit_batch);
  ILoop& loop = *rig.network->addLoop();
  ITensor& x =
      recur(loop, rig.input({}), [&](ITensor& now) -> ITensor& { return combine(rig, now, Operator::kSUM, now); });
  loop.addTripLimit(combine(rig, x, Operator::kLESS, rig.constant({}, {20})), TripLimit::kWHILE);
  rig.mark(loop.addLoopOutput(x, LoopOutput::kLAST_VALUE));
  ILoopOutputLayer* history = loop.addLoopOutput(x, LoopOutput::kCONCATENATE);
  history->setInput(1, rig.integers({}, {4}));
  rig.mark(history);
  EXPECT_THAT(rig.run({{3}}), ElementsAre(Floats{24}, Floats{3, 6, 12, 0}));
  EXPECT_THAT(rig.run({{50}}), ElementsAre(Floats{50}, Floats{0, 0, 0, 0}));
}

TEST(Loops, NestAndHoldConditionals) {
  Rig rig(explicit_batch);
  INetworkDefinition& net = *rig.network;
  ILoop& outer = *net.addLoop();
  outer.addTripLimit(rig.integers({}, {2}), TripLimit::kCOUNT);
  ITensor& row = *outer.addIterator(rig.input({2, 3}))->getOutput(0);
  ILoop& inner = *net.addLoop();
  inner.addTripLimit(rig.input({}, DataType::kINT32), TripLimit::kCOUNT);
  ITensor& item = *inner.addIterator(row)->getOutput(0);
  ITensor& zero = rig.constant({}, {0});
  // A negative item is added, and any other multiplies.
  ITensor& total = recur(inner, rig.constant({}, {1}), [&](ITensor& now) -> ITensor& {
    IIfConditional& choice = *net.addIfConditional();
    choice.setCondition(combine(rig, item, Operator::kLESS, zero));
    ITensor& given = *choice.addInput(now)->getOutput(0);
    return *choice.addOutput(combine(rig, given, Operator::kSUM, item), combine(rig, given, Operator::kPROD, item))
                ->getOutput(0);
  });
  rig.mark(outer.addLoopOutput(*inner.addLoopOutput(total, LoopOutput::kLAST_VALUE)->getOutput(0),
                               LoopOutput::kCONCATENATE));
  EXPECT_THAT(rig.run({{2, -5, 3, 4, 5, -6}, {3}}), ElementsAre(Floats{-9, 14}));
  EXPECT_THAT(rig.run({{2, -5, 3, 4, 5, -6}, {1}}), ElementsAre(Floats{2, 4}));
}

TEST(Loops, KeepTheSettingsOfTheirLayers) {
  Rig rig(explicit_batch);
  ILoop& loop = *rig.network->addLoop();
  loop.addTripLimit(rig.integers({}, {2}), TripLimit::kCOUNT);
  ITensor& x = recur(loop, rig.input({1, 1, 1, 3}), [&](ITensor& now) -> ITensor& {
    IConvolutionLayer* sums = rig.network->addConvolution(now, 1, {1, 2}, rig.weights({1, 1}), {});
    sums->setPaddingMode(PaddingMode::kSAME_LOWER);
    IActivationLayer* leaky = rig.network->addActivation(*sums->getOutput(0), ActivationType::kLEAKY_RELU);
    leaky->setAlpha(0.5);
    return *leaky->getOutput(0);
  });
  rig.mark(loop.addLoopOutput(x, LoopOutput::kLAST_VALUE));
  EXPECT_THAT(rig.run({{-4, 6, 1}}), ElementsAre(near({-1, 0, 9})));
}

TEST(Loops, RefuseMistakesByName) {
  Rig rig(explicit_batch);
  const auto refusal = [&] {
    rig.log.errors.clear();
    return rig.refusal();
  };
  ILoop& loop = *rig.network->addLoop();
  loop.setName("decoder");
  IRecurrenceLayer* state = loop.addRecurrence(rig.input({2}));
  state->setName("state");
  rig.mark(loop.addLoopOutput(*state->getOutput(0), LoopOutput::kLAST_VALUE));
  EXPECT_THAT(refusal(), HasSubstr("\"decoder\": the recurrence \"state\" has no next value"));
  ILayer* next = rig.network->addUnary(*state->getOutput(0), UnaryOperation::kNEG);
  state->setInput(1, *next->getOutput(0));
  EXPECT_THAT(refusal(), HasSubstr("\"decoder\": it has no trip limit"));
  loop.addTripLimit(rig.integers({}, {2}), TripLimit::kCOUNT);
  rig.mark(next);
  EXPECT_THAT(refusal(), HasSubstr("what \"state\" gives is read outside its loop"));
}

TEST(Conditionals, RunOneBranch) {
  Rig rig(explicit_batch);
  ITensor& x = rig.input({2});
  IIfConditional& choice = *rig.network->addIfConditional();
  choice.setCondition(combine(rig, rig.input({}), Operator::kGREATER, rig.constant({}, {0})));
  ITensor& inside = *choice.addInput(x)->getOutput(0);
  rig.mark(choice.addOutput(combine(rig, inside, Operator::kPROD, inside), rig.constant({2}, {7, 8})));
  rig.mark(choice.addOutput(inside, combine(rig, inside, Operator::kSUM, x)));
  EXPECT_THAT(rig.run({{3, 4}, {1}}), ElementsAre(Floats{9, 16}, Floats{3, 4}));
  EXPECT_THAT(rig.run({{3, 4}, {-1}}), ElementsAre(Floats{7, 8}, Floats{6, 8}));
}

TEST(Assertions, FailWithTheirMessage) {
  Rig rig(explicit_batch);
  ITensor& x = rig.input({-1});
  ITensor& sizes = *rig.network->addShape(x)->getOutput(0);
  rig.network->addAssertion(combine(rig, sizes, Operator::kLESS, rig.integers({1}, {3})), "it is short");
  rig.mark(rig.network->addUnary(x, UnaryOperation::kNEG));
  const std::unique_ptr<IExecutionContext> context(rig.build()->createExecutionContext());
  ASSERT_TRUE(context->setBindingDimensions(0, dims({2})));
  EXPECT_THAT(execute(*context, {{1, 2}}), ElementsAre(Floats{-1, -2}));
  context->setBindingDimensions(0, dims({3}));
  EXPECT_EQ(context->inferShapes(0, nullptr), -1);
  EXPECT_THAT(rig.log.errors, HasSubstr("it is short"));

  rig.log.errors.clear();
  x.setDimensions(dims({4}));
  EXPECT_THAT(rig.refusal(), HasSubstr("it is short"));
}

}  // namespace
}  // namespace compat
