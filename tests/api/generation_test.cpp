#include <gmock/gmock.h>

#include <ingot/ingot.hpp>

namespace ingot {
namespace {

/// After each of its four tokens, the next is the likeliest.
Engine counting_model() {
  Network network;
  const Value ids = network.add_input("input_ids", INGOT_INT64, {1, "tokens"});
  const Value table = network.add_constant(Tensor::of<float>({4, 4}, {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0}));
  network.add_output("logits", network.add("Gather", {table, ids}));
  return Engine::build(network, Options().device("cpu"));
}

TEST(Generation, RunsARequestToItsLengthOrItsStopToken) {
  Generator generator(counting_model());
  EXPECT_EQ(generator.generate(Request({0, 2}, 5)), Tokens({3, 0, 1, 2, 3}));
  EXPECT_EQ(generator.generate(Request({0, 2}, 5).stop_tokens({1})), Tokens({3, 0, 1}));
}

TEST(Generation, GivesEventsOnlyToTheRequestsThatRun) {
  Generator generator(counting_model(), Options().generation_limits(1));
  const uint64_t first = generator.submit(Request({0}, 9));
  const uint64_t second = generator.submit(Request({2}, 1));
  EXPECT_THAT(generator.step(), testing::ElementsAre(testing::FieldsAre(first, 1, INGOT_FINISH_NONE, "")));
  generator.cancel(first);
  EXPECT_THAT(generator.step(), testing::ElementsAre(testing::FieldsAre(second, 3, INGOT_FINISH_LENGTH, "")));
  EXPECT_EQ(generator.pending(), 0);
  EXPECT_THROW(generator.cancel(second + 1), Error);
  EXPECT_EQ(ingot_generator_step(generator.handle(), nullptr, nullptr), INGOT_ERROR_INVALID);
}

}  // namespace
}  // namespace ingot
