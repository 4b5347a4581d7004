#include "cpu/functions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "graph/checks.hpp"
#include "graph/half.hpp"

namespace ingot::cpu {
namespace {

template <typename Lambda, typename Out, typename... In, size_t... operand>
inline void map_each(const Map& m, Out (* /*types*/)(In...), std::index_sequence<operand...> /*operands*/) {
  constexpr Lambda function;
  for (int64_t row = 0; row < m.rows; ++row) {
    Out* out = static_cast<Out*>(m.out) + row * m.out_pitch;
    int64_t at = 0;
    // The compiler vectorises only a loop of a fixed length, whose stores cannot reach its operands.
    for (; at + most_lanes <= m.columns; at += most_lanes) {
      Out results[most_lanes];
      for (int64_t lane = 0; lane < most_lanes; ++lane)
        results[lane] = function((m.in[operand].template row<In>(row) + (at & m.in[operand].mask))[lane]...);
      std::memcpy(out + at, results, sizeof results);
    }
    for (; at < m.columns; ++at) out[at] = function(m.in[operand].template row<In>(row)[at & m.in[operand].mask]...);
  }
}

template <typename Out, typename... In>
constexpr size_t arity_of(Out (* /*function*/)(In...)) {
  return sizeof...(In);
}

/// A lambda on single elements, as a MapFunction.
template <typename Lambda>
MapFunction each(Lambda /*lambda*/) {
  return [](const Map& block) {
    constexpr auto function = +Lambda();
    map_each<Lambda>(Map(block), function, std::make_index_sequence<arity_of(function)>());
  };
}

MapFunction of_floats(const VectorFunctions& vectors, Function function) {
  switch (function) {
    case Function::neg: return vectors.neg;
    case Function::abs: return vectors.abs;
    case Function::sign: return vectors.sign;
    case Function::floor: return vectors.floor;
    case Function::ceil: return vectors.ceil;
    case Function::round: return vectors.round;
    case Function::sqrt: return vectors.sqrt;
    case Function::exp: return vectors.exp;
    case Function::expm1: return vectors.expm1;
    case Function::log: return vectors.log;
    case Function::log1p: return vectors.log1p;
    case Function::erf: return vectors.erf;
    case Function::tanh: return vectors.tanh;
    case Function::sigmoid: return vectors.sigmoid;
    case Function::gelu: return vectors.gelu;
    case Function::gelu_tanh: return vectors.gelu_tanh;
    case Function::sin: return vectors.sin;
    case Function::cos: return vectors.cos;
    case Function::is_nan: return vectors.is_nan;
    case Function::add: return vectors.add;
    case Function::sub: return vectors.sub;
    case Function::mul: return vectors.mul;
    case Function::div: return vectors.div;
    case Function::min: return vectors.min;
    case Function::max: return vectors.max;
    case Function::equal: return vectors.equal;
    case Function::less: return vectors.less;
    case Function::less_equal: return vectors.less_equal;
    case Function::select: return vectors.select;
    case Function::tan: return each([](float x) { return std::tan(x); });
    case Function::asin: return each([](float x) { return std::asin(x); });
    case Function::acos: return each([](float x) { return std::acos(x); });
    case Function::atan: return each([](float x) { return std::atan(x); });
    case Function::sinh: return each([](float x) { return std::sinh(x); });
    case Function::cosh: return each([](float x) { return std::cosh(x); });
    case Function::asinh: return each([](float x) { return std::asinh(x); });
    case Function::acosh: return each([](float x) { return std::acosh(x); });
    case Function::atanh: return each([](float x) { return std::atanh(x); });
    case Function::rem: return each([](float a, float b) { return std::fmod(a, b); });
    case Function::pow: return each([](float a, float b) { return std::pow(a, b); });
    default: return nullptr;
  }
}

MapFunction of_booleans(const VectorFunctions& vectors, Function function) {
  switch (function) {
    case Function::invert: return vectors.is_zero;
    case Function::bit_and: return vectors.min;
    case Function::bit_or: return vectors.max;
    case Function::bit_xor: return vectors.unequal;
    case Function::min:
    case Function::max:
    case Function::equal:
    case Function::less:
    case Function::less_equal:
    case Function::select: return of_floats(vectors, function);
    default: return nullptr;
  }
}

/// This has no branch, since one on data would often be mispredicted. Nor has `select` below.
float truth(bool holds) { return std::bit_cast<float>(std::bit_cast<int32_t>(1.F) & -static_cast<int32_t>(holds)); }

/// What may overflow is done on unsigned integers, which wrap round.
MapFunction of_integers(Function function) {
  switch (function) {
    case Function::neg: return each([](uint64_t x) { return -x; });
    case Function::abs: return each([](int64_t x) -> uint64_t { return x < 0 ? -static_cast<uint64_t>(x) : x; });
    case Function::sign: return each([](int64_t x) { return std::clamp<int64_t>(x, -1, 1); });
    case Function::invert: return each([](uint64_t x) { return ~x; });
    case Function::add: return each([](uint64_t a, uint64_t b) { return a + b; });
    case Function::sub: return each([](uint64_t a, uint64_t b) { return a - b; });
    case Function::mul: return each([](uint64_t a, uint64_t b) { return a * b; });
    case Function::div:
      return each(
          [](int64_t a, int64_t b) -> uint64_t { return b == 0 || b == -1 ? static_cast<uint64_t>(a) * b : a / b; });
    case Function::rem: return each([](int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; });
    case Function::min: return each([](int64_t a, int64_t b) { return std::min(a, b); });
    case Function::max: return each([](int64_t a, int64_t b) { return std::max(a, b); });
    case Function::bit_and: return each([](uint64_t a, uint64_t b) { return a & b; });
    case Function::bit_or: return each([](uint64_t a, uint64_t b) { return a | b; });
    case Function::bit_xor: return each([](uint64_t a, uint64_t b) { return a ^ b; });
    case Function::shift_left: return each([](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; });
    case Function::shift_right: return each([](int64_t a, uint64_t b) { return a >> std::min<uint64_t>(b, 63); });
    case Function::check_index: return each([](int64_t index, int64_t size) { return check_index(index, size); });
    case Function::equal: return each([](int64_t a, int64_t b) { return truth(a == b); });
    case Function::less: return each([](int64_t a, int64_t b) { return truth(a < b); });
    case Function::less_equal: return each([](int64_t a, int64_t b) { return truth(a <= b); });
    case Function::select:
      return each(
          [](float condition, int64_t a, int64_t b) { return b ^ ((a ^ b) & -static_cast<int64_t>(condition != 0)); });
    default: return nullptr;
  }
}

template <typename From, typename To>
MapFunction plain_conversion() {
  return each([](From x) { return static_cast<To>(x); });
}

template <typename Stored, typename Carrier = int64_t>
MapFunction conversion(bool widens) {
  return widens ? plain_conversion<Stored, Carrier>() : plain_conversion<Carrier, Stored>();
}

int64_t saturated(float x) {
  if (std::isnan(x)) return 0;
  return x >= 0x1p63F ? std::numeric_limits<int64_t>::max() : static_cast<int64_t>(std::max(x, -0x1p63F));
}

MapFunction half_conversion(const VectorFunctions& vectors, bool widens) {
  if (vectors.from_half != nullptr) return widens ? vectors.from_half : vectors.to_half;
  return widens ? each([](uint16_t x) { return from_f16(x); }) : each([](float x) { return to_f16(x); });
}

}  // namespace

DType carrier_of(DType dtype) {
  if (dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::boolean) return DType::f32;
  return is_integer(dtype) && bits_of(dtype) >= 8 && dtype != DType::u64 ? DType::i64 : dtype;
}

bool has_arithmetic(DType dtype) { return carrier_of(dtype) == DType::f32 || carrier_of(dtype) == DType::i64; }

MapFunction find_function(const Simd& simd, Function function, DType dtype) {
  if (!has_arithmetic(dtype)) return nullptr;
  if (dtype == DType::boolean) return of_booleans(simd.functions, function);
  return is_float(dtype) ? of_floats(simd.functions, function) : of_integers(function);
}

void check_f16_range(const Map& block) {
  const Map::Operand x = block.in[0];
  int overflows = 0;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* out = static_cast<float*>(block.out) + row * block.out_pitch;
    int64_t at = 0;
    // The compiler vectorises only a loop of a fixed length.
    for (; at + most_lanes <= block.columns; at += most_lanes) {
      const float* in = x.row<float>(row) + (at & x.mask);
      for (int64_t lane = 0; lane < most_lanes; ++lane) overflows |= static_cast<int>(overflows_f16(in[lane]));
      std::memmove(out + at, in, most_lanes * sizeof(float));
    }
    for (; at < block.columns; ++at) {
      out[at] = x.row<float>(row)[at & x.mask];
      overflows |= static_cast<int>(overflows_f16(out[at]));
    }
  }
  if (overflows != 0) throw OverflowError();
}

MapFunction find_conversion(const Simd& simd, DType from, DType to) {
  if (from == DType::f32 && to == DType::i64) return each([](float x) { return saturated(x); });
  if (from == DType::i64 && to == DType::f32) return plain_conversion<int64_t, float>();
  if (from == DType::u8 && to == DType::f32) return simd.functions.from_u8;
  if (from == DType::i8 && to == DType::f32) return simd.functions.from_i8;
  if (from == DType::f8e4m3) return each([](uint8_t x) { return from_small_float(DType::f8e4m3, x); });
  if (to == DType::f8e4m3) return each([](float x) { return to_small_float(DType::f8e4m3, x); });
  const bool widens = carrier_of(from) == to;
  switch (widens ? from : to) {
    case DType::f16: return half_conversion(simd.functions, widens);
    case DType::bf16:
      return widens ? each([](uint16_t x) { return from_bf16(x); }) : each([](float x) { return to_bf16(x); });
    case DType::boolean:
      return widens ? each([](uint8_t x) { return static_cast<float>(std::min<uint8_t>(x, 1)); })
                    : plain_conversion<float, bool>();
    case DType::u8: return conversion<uint8_t>(widens);
    case DType::i8: return conversion<int8_t>(widens);
    case DType::u16: return conversion<uint16_t>(widens);
    case DType::i16: return conversion<int16_t>(widens);
    case DType::u32: return conversion<uint32_t>(widens);
    case DType::i32: return conversion<int32_t>(widens);
    default: fail(Fault::internal, "the CPU has no conversion from {} to {}", from, to);
  }
}

}  // namespace ingot::cpu
