#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "cpu/check.hpp"

namespace ingot::cpu {
namespace {

Tensor random_codes(const Ints& shape) {
  Tensor codes(DType::u8, shape);
  std::mt19937 generator(4);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same on every run
  // As FP8, these are never NaN.
  for (uint8_t& code : codes.elements<uint8_t>()) code = generator() % 127 + generator() % 2 * 128;
  return codes;
}

Tensor i32s(const Ints& shape, const Ints& values) { return Tensor::from_integers(DType::i32, shape, values); }

std::string packed_product(std::string_view format, int64_t bytes, int64_t blocks, bool has_zeros) {
  return text(R"(
    codes = input("codes", u8[37, {}])
    scales = input("scales", f32[37, {}])
    zeros = input("zeros", f32[37, {}])
    x = input("x", f32[rows, 192])
    bias = input("bias", f32[1, 37])
    sums = packed_matmul(x, codes, scales{}, {})
    y = add(sums, bias)
    output("y", y))",
              bytes, blocks, blocks, has_zeros ? ", zeros" : "", format);
}

const std::vector<Bindings> few_and_many_rows = {{{"rows", 1}}, {{"rows", 5}}, {{"rows", 16}}};

TEST(CpuPackedMatMul, DecodesEveryEncodingAndBlock) {
  for (const auto& [encoding, bits] : {std::pair("int4", 4), {"int8", 8}, {"fp8", 8}, {"fp4", 4}}) {
    for (const int64_t block : {16, 32, 96, 192}) {
      const std::string format = text("encoding={}, block={}", encoding, block);
      expect_matches_reference(packed_product(format, 24 * bits, 192 / block, block == 16 || (block > 32 && bits == 4)),
                               {.sizes = few_and_many_rows, .inputs = {random_codes({37, 24 * bits})}});
    }
  }
}

TEST(CpuPackedMatMul, LosesNoMoreThanRoundingItsInputDoes) {
  for (const int64_t bits : {4, 8}) {
    const std::string format = text("encoding=int{}, block=32, may_round_input=true", bits);
    expect_matches_reference(
        packed_product(format, 24 * bits, 6, false),
        {.sizes = few_and_many_rows, .inputs = {random_codes({37, 24 * bits})}, .tolerance = 0x1p-6});
  }
}

TEST(CpuPackedMatMul, KeepsTheNaNOfFp8) {
  Tensor codes = random_codes({37, 192});
  codes.elements<uint8_t>()[200] = 0x7f;
  codes.elements<uint8_t>()[900] = 0xff;
  expect_matches_reference(packed_product("encoding=fp8, block=192", 192, 1, false),
                           {.sizes = few_and_many_rows, .inputs = {codes}});
}

TEST(CpuGroupedMatMul, TakesFloatWeights) {
  expect_matches_reference(R"(
    experts = input("experts", i32[5, 2])
    weights = input("weights", f32[4, 35, 43])
    x = input("x", f32[5, 2, 43])
    y = grouped_matmul(x, experts, weights, is_packed=false)
    output("y", y))",
                           {.inputs = {i32s({5, 2}, {3, 0, 1, 3, 0, 3, 3, 1, 0, 3})}});
}

TEST(CpuGroupedMatMul, ReadsTheChosenExperts) {
  for (const int rows_of_token : {1, 2}) {
    expect_matches_reference(text(R"(
      experts = input("experts", i32[3, 2])
      codes = input("codes", u8[5, 35, 32])
      scales = input("scales", f32[5, 35, 1])
      x = input("x", f32[3, {}, 64])
      y = grouped_matmul(x, experts, codes, scales, block=64)
      output("y", y))",
                                  rows_of_token),
                             {.inputs = {i32s({3, 2}, {4, 0, 1, 4, 0, 2}), random_codes({5, 35, 32})}});
  }
}

TEST(CpuPagedAttention, ServesARaggedBatch) {
  // A decoded token, a chunk of a prompt, padding with no keys, and two tokens in no sequence.
  Ints table(3 * 20);
  for (int64_t i = 0; i < std::ssize(table); ++i) table[i] = i * 7 % 23;
  const std::vector<Tensor> batch = {i32s({3, 20}, table), i32s({3}, {301, 90, 0}), i32s({4}, {0, 1, 38, 39})};
  for (const auto& [dtype, more] : {std::pair("f32", ""), {"f16", ", window=70"}, {"f32", ", sinks, softcap=1.5"}}) {
    expect_matches_reference(text(R"(
      table = input("table", i32[3, 20])
      lengths = input("lengths", i32[3])
      offsets = input("offsets", i32[4])
      sinks = input("sinks", f32[3])
      q = input("q", {}[41, 3, 10])
      k = input("k", {}[23, 16, 1, 10])
      v = input("v", {}[23, 16, 1, 21])
      y = paged_attention(q, k, v, table, lengths, offsets{}, scale=0.9, most_queries=37)
      output("y", y))",
                                  dtype, dtype, dtype, more),
                             {.inputs = batch});
  }
}

TEST(CpuPagedAttention, SplitsTheKeysOfADecodingStep) {
  expect_matches_reference(R"(
    table = input("table", i32[2, 3])
    lengths = input("lengths", i32[2])
    offsets = input("offsets", i32[3])
    q = input("q", f32[2, 8, 48])
    cache = input("cache", f32[4, 150, 2, 48])
    y = paged_attention(q, cache, cache, table, lengths, offsets)
    output("y", y))",
                           {.inputs = {i32s({2, 3}, {3, 0, 2, 1, 0, 0}), i32s({2}, {447, 2}), i32s({3}, {0, 1, 2})}});
}

TEST(CpuSample, KeepsTheTokensThatTopKAndTopPAllow) {
  std::vector<double> settings;
  for (int row = 0; row < 48; ++row) {
    settings.insert(settings.end(), {0.2 + row % 3, row % 4 * 3.0, row % 5 == 0 ? 1 : row % 5 * 0.21, row / 48.0});
  }
  expect_matches_reference(R"(
    settings = input("settings", f32[48, 4])
    logits = input("logits", f32[48, 75])
    y = sample(logits, settings)
    output("y", y))",
                           {.inputs = {Tensor::from_numbers(DType::f32, {48, 4}, settings)}});
}

}  // namespace
}  // namespace ingot::cpu
