#include "graph/batch.hpp"

#include <gtest/gtest.h>

#include "graph/text_form.hpp"

namespace ingot {
namespace {

bool has_batch(const std::string& lines) {
  const GraphPtr graph = parse_graph(R"(
    x = input("x", f32[n, 4, 6])
    w = input("w", f32[5, 6])
    rows = input("rows", i64[n])
    t = transpose(x, order=[1, 2, 0])
  )" + lines + "\n output(\"y\", y)");
  return find_batch_symbol(*graph) == "n";
}

TEST(Batch, IsFoundWhereItemsStayApart) {
  for (const char* lines : {
           "y = matmul(x, w)",
           "y = matmul(x, x)",
           "y = softmax(x, axis=2)",
           "y = concat(x, x, axis=1)",
           "y = gather(w, rows, axis=0)",
           "y = reduce(x, reduction=sum, axes=[1, 2])",
           "y = slice(x, starts=[0, 1, 0], steps=[1, 1, 2], shape=[n, 2, 3])",
           "a = reshape(x, shape=[4*n, 6]) \n b = matmul(a, w) \n y = reshape(b, shape=[n, 20])",
           "a = softmax(t, axis=0) \n y = transpose(a, order=[2, 0, 1])",
           "a = reshape(w, shape=[1, 5, 6]) \n b = broadcast(a, shape=[n, 5, 6]) \n y = concat(b, x, axis=1)",
       }) {
    EXPECT_TRUE(has_batch(lines)) << lines;
  }
}

TEST(Batch, IsNotFoundWhereItemsMeetOrKnowTheirPlace) {
  for (const char* lines : {
           "y = softmax(x, axis=0)",
           "y = normalize(x, axes=[0, 1], epsilon=0.1)",
           "y = gather(x, rows, axis=0)",
           "y = reshape(t, shape=[n, 24])",
           "y = iota(size=n)",
           "y = slice(x, starts=[n - 1, 0, 0], steps=[-1, 1, 1], shape=[n, 4, 6])",
           "k = constant(f32[] {0}) \n y = pad(x, k, before=[1, 0, 0], after=[-1, 0, 0])",
           "a = reduce(x, reduction=mean, axes=[0]) \n y = sub(x, a)",
           "a = concat(x, x, axis=0) \n y = reshape(a, shape=[n, 48])",
           "a = accumulate(t, reduction=sum) \n y = transpose(a, order=[2, 0, 1])",
           "a = reshape(x, shape=[n, 24]) \n y = matmul(a, a)",
           "a = sizes(dtype=i64, shape=[1], values=[n]) \n y = add(rows, a)",
           "y = exp(x) \n output(\"columns\", t)",
           "y = exp(x) \n output(\"shared\", w)",
       }) {
    EXPECT_FALSE(has_batch(lines)) << lines;
  }
}

}  // namespace
}  // namespace ingot
