#include <NvUtils.h>

#include "compat/rig.hpp"

namespace compat {
namespace {

TEST(Utilities, TransposeWeights) {
  const Floats input = counting(12);
  const Weights weights = {DataType::kFLOAT, input.data(), 12};
  Floats result(12);
  ASSERT_TRUE(utils::reshapeWeights(weights, Sizes{3, 2, 2}.data(), Sizes{2, 0, 1}.data(), result.data(), 3));
  EXPECT_EQ(result, (Floats{1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12}));
  EXPECT_FALSE(utils::reshapeWeights(weights, Sizes{3, 2, 2}.data(), Sizes{0, 0, 1}.data(), result.data(), 3));
  EXPECT_FALSE(utils::reshapeWeights(weights, Sizes{3, 2, 3}.data(), Sizes{2, 0, 1}.data(), result.data(), 3));

  result = input;
  ASSERT_TRUE(utils::transposeSubBuffers(result.data(), DataType::kFLOAT, 2, 2, 3));
  EXPECT_EQ(result, (Floats{1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12}));
}

TEST(Utilities, ReorderPieces) {
  Floats values = counting(6);
  ASSERT_TRUE(utils::reorderSubBuffers(values.data(), Sizes{2, 0, 1}.data(), 3, 2 * sizeof(float)));
  EXPECT_EQ(values, (Floats{5, 6, 1, 2, 3, 4}));
  EXPECT_FALSE(utils::reorderSubBuffers(values.data(), Sizes{3, 0, 1}.data(), 3, 2 * sizeof(float)));
}

}  // namespace
}  // namespace compat
