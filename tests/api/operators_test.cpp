#include <ingot/operators.hpp>

#include "api/failure.hpp"

namespace ingot {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Of a vector: each element `times` times over, and how many there were.
Operator repeat_operator() {
  const auto rule = [](Rule& node) {
    node.add_output(INGOT_FLOAT32, {node.count(0) * node.integer("times", 2)});
    node.add_output(INGOT_INT64, {});
  };
  return Operator("test", "Repeat", rule).host([](const Call& call) {
    for (size_t i = 0; i < call.output(0).count(); ++i) {
      call.output(0).data<float>()[i] = call.input(0).data<float>()[i / call.integer("times", 2)];
    }
    *call.output(1).data<int64_t>() = static_cast<int64_t>(call.input(0).count());
  });
}

/// Has operators of Ingot's own on both sides.
Network repeating(const std::vector<Attribute>& attributes = {}) {
  Network network;
  const Value x = network.add("Neg", {network.add_input("x", INGOT_FLOAT32, {"n"})});
  const auto results = network.add(Node("Repeat", attributes).name("stutter").opset("test", 1), {x}, 2);
  network.add_output("y", network.add("Abs", {results[0]}));
  network.add_output("count", results[1]);
  return network;
}

std::vector<Tensor> run_on_pair(const Engine& engine) { return Context(engine).run({Tensor::of<float>({2}, {1, 2})}); }

TEST(CustomOperators, RunOnEveryDeviceAndSurviveTheEngineFile) {
  register_operator(repeat_operator());
  for (const char* device : {"auto", "cpu", "reference"}) {
    const Network network = repeating({{"times", 3}});
    EXPECT_THAT(network.outputs()[0].shape_text(), ElementsAre("3*n"));
    const std::string file = Engine::build(network, Options().device(device).precision("fp16")).serialize();
    const Engine engine = Engine::load_memory(file.data(), file.size());
    const std::vector<Tensor> outputs = run_on_pair(engine);
    EXPECT_THAT(outputs[0].values<float>(), ElementsAre(1, 1, 1, 2, 2, 2));
    EXPECT_THAT(outputs[1].values<int64_t>(), ElementsAre(2));
    EXPECT_THAT(Context(engine).profile({Tensor(INGOT_FLOAT32, {5})}, 2), HasSubstr("test.Repeat"));
  }
}

TEST(CustomOperators, AnEngineKeepsItsOwnAndNamesOneThatIsMissing) {
  register_operator(repeat_operator());
  const Engine engine = Engine::build(repeating(), on_cpu());
  const std::string file = engine.serialize();
  unregister_operator("test", "Repeat");
  EXPECT_THAT(run_on_pair(engine)[0].values<float>(), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(failure_of([&] { Engine::load_memory(file.data(), file.size(), on_cpu()); }, INGOT_ERROR_UNSUPPORTED),
              AllOf(HasSubstr("\"test.Repeat\" is missing"), HasSubstr("stutter")));
  EXPECT_EQ(Engine::load_memory(file.data(), file.size(), Options().device("none")).outputs().size(), 2);
  EXPECT_THAT(failure_of([] { repeating(); }, INGOT_ERROR_UNSUPPORTED), HasSubstr("custom operator"));
  EXPECT_THAT(failure_of([] { unregister_operator("test", "Repeat"); }), HasSubstr("no operator"));
}

TEST(CustomOperators, EachContextHasItsOwnInstanceAndAllAreReleased) {
  auto token = std::make_shared<int>();
  register_operator(repeat_operator().instance([token](const Call&) { return token; }));
  {
    const Engine engine = Engine::build(repeating(), on_cpu());
    unregister_operator("test", "Repeat");
    std::array contexts = {Context(engine), Context(engine)};
    for (int run = 0; run < 5; ++run) contexts.at(run % 2).run({Tensor(INGOT_FLOAT32, {run + 1})});
    EXPECT_EQ(token.use_count(), 4);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST(CustomOperators, ReadEveryKindOfAttributeFromAFile) {
  bool checked = false;
  register_operator(repeat_operator().host([&](const Call& call) {
    EXPECT_EQ(call.number("scale", 0), 0.5F);
    EXPECT_EQ(call.attribute("mode").text(), "eight ch");
    EXPECT_EQ(call.attribute("axes").data<int64_t>()[1], -2);
    EXPECT_EQ(call.attribute("weights").data<float>()[1], 2.5F);
    EXPECT_STREQ(static_cast<const char*>(call.attribute("names").data()) + 3, "c");
    EXPECT_THAT(call.attribute("state").shape(), ElementsAre(1, 3));
    EXPECT_EQ(call.attribute("state").data<uint8_t>()[2], 255);
    checked = true;
  }));
  const Network network = repeating({{"scale", 0.5},
                                     {"mode", "eight ch"},
                                     {"axes", {1, -2}},
                                     {"weights", {1.5, 2.5}},
                                     {"names", {"ab", "c"}},
                                     {"state", Tensor::of<uint8_t>({1, 3}, {7, 0, 255})}});
  const std::string file = Engine::build(network, on_cpu()).serialize();
  run_on_pair(Engine::load_memory(file.data(), file.size(), on_cpu()));
  EXPECT_TRUE(checked);
}

TEST(CustomOperators, FailuresNameTheNode) {
  const auto failure_of_rule = [](const std::function<void(Rule&)>& rule) {
    register_operator(Operator("test", "Repeat", rule));
    return failure_of([] { repeating(); });
  };
  EXPECT_THAT(failure_of_rule([](Rule& node) { node.input(1); }), AllOf(HasSubstr("stutter"), HasSubstr("no input 1")));
  EXPECT_THAT(failure_of_rule([](Rule&) {}), HasSubstr("gives no output"));
  EXPECT_THAT(failure_of_rule([](Rule& node) { node.add_output(INGOT_BOOL, {}); }), HasSubstr("no output number 1"));
  EXPECT_THAT(failure_of_rule([](Rule& node) { node.add_output(INGOT_BOOL, {2 * node.input(0).shape()[0]}); }),
              HasSubstr("is not a size"));
  EXPECT_THAT(failure_of_rule([](Rule& node) { node.count(0) / 0; }), HasSubstr("divided by zero"));

  register_operator(repeat_operator().host([](const Call&) { throw std::runtime_error("no luck"); }));
  EXPECT_THAT(failure_of([] { run_on_pair(Engine::build(repeating(), on_cpu())); }),
              AllOf(HasSubstr("stutter"), HasSubstr("no luck")));
  register_operator(repeat_operator().host(nullptr).launch([](const Call&) {}));
  EXPECT_THAT(failure_of([] { Engine::build(repeating(), on_cpu()); }, INGOT_ERROR_UNSUPPORTED),
              HasSubstr("no host function"));
}

}  // namespace
}  // namespace ingot
