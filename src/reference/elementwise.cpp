#include <array>
#include <numbers>
#include <utility>

#include "graph/checks.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace ingot::reference {
namespace {

[[noreturn]] void fail_undefined(Function function, std::string_view operands) {
  fail(Fault::invalid, "{} is not defined for {}", function, operands);
}

double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double of_floats(Function function, double a, double b) {
  switch (function) {
    case Function::floor: return std::floor(a);
    case Function::ceil: return std::ceil(a);
    case Function::round: return std::nearbyint(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    case Function::expm1: return std::expm1(a);
    case Function::log: return std::log(a);
    case Function::log1p: return std::log1p(a);
    case Function::erf: return std::erf(a);
    case Function::tanh: return std::tanh(a);
    case Function::sigmoid: return logistic(a);
    case Function::gelu: return a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case Function::gelu_tanh: return gelu_tanh(a);
    case Function::sin: return std::sin(a);
    case Function::cos: return std::cos(a);
    case Function::tan: return std::tan(a);
    case Function::asin: return std::asin(a);
    case Function::acos: return std::acos(a);
    case Function::atan: return std::atan(a);
    case Function::sinh: return std::sinh(a);
    case Function::cosh: return std::cosh(a);
    case Function::asinh: return std::asinh(a);
    case Function::acosh: return std::acosh(a);
    case Function::atanh: return std::atanh(a);
    case Function::div: return a / b;
    case Function::rem: return std::fmod(a, b);
    case Function::pow: return std::pow(a, b);
    default: fail_undefined(function, "floats");
  }
}

template <typename Wide>
Wide negated(Wide a) {
  return times(a, static_cast<Wide>(-1));
}

template <typename Wide>
bool is_minus_one(Wide a) {
  return std::is_signed_v<Wide> && a == static_cast<Wide>(-1);
}

template <typename Wide>
Wide integer_power(Wide base, Wide exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !is_minus_one(base)) return 0;
  Wide result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if (bits & 1) result = times(result, base);
    base = times(base, base);
  }
  return result;
}

template <typename Wide>
Wide of_integers(Function function, DType dtype, Wide a, Wide b) {
  const bool shifts_out = static_cast<uint64_t>(b) >= 64;
  switch (function) {
    case Function::floor:
    case Function::ceil:
    case Function::round: return a;
    case Function::invert: return dtype == DType::boolean ? 1 - a : ~a;
    case Function::div: return b == 0 ? 0 : is_minus_one(b) ? negated(a) : a / b;
    case Function::rem: return b == 0 || is_minus_one(b) ? 0 : a % b;
    case Function::pow: return integer_power(a, b);
    case Function::bit_and: return a & b;
    case Function::bit_or: return a | b;
    case Function::bit_xor: return a ^ b;
    case Function::shift_left: return shifts_out ? 0 : a << b;
    case Function::shift_right: return shifts_out ? a >> 63 >> 1 : a >> b;
    case Function::check_index: return check_index(static_cast<int64_t>(a), static_cast<int64_t>(b));
    default: fail_undefined(function, "integers");
  }
}

template <typename Wide>
Wide element(Function function, DType dtype, Wide a, Wide b, Wide c) {
  switch (function) {
    case Function::neg: return negated(a);
    case Function::abs: return std::signbit(a) ? negated(a) : a;
    case Function::sign: return a > 0 ? 1 : a == 0 || std::isnan(a) ? a : static_cast<Wide>(-1);
    case Function::is_nan: return std::isnan(a);
    case Function::add: return plus(a, b);
    case Function::sub: return plus(a, negated(b));
    case Function::mul: return times(a, b);
    case Function::min: return combined(Reduction::min, a, b);
    case Function::max: return combined(Reduction::max, a, b);
    case Function::equal: return a == b;
    case Function::less: return a < b;
    case Function::less_equal: return a <= b;
    case Function::select: return a != 0 ? b : c;
    default: break;
  }
  if constexpr (std::is_floating_point_v<Wide>) {
    return of_floats(function, a, b);
  } else {
    return of_integers(function, dtype, a, b);
  }
}

}  // namespace

Tensor compute(const ops::Elementwise& op, const Work& work) {
  std::vector<Tensor> operands;
  for (const Tensor& input : work.inputs) operands.push_back(broadcasted(input, work.shape));
  const DType dtype = operands.back().dtype();

  return with_wide_type(dtype, [&]<typename Wide>(Wide) {
    Tensor result(work.dtype, work.shape);
    std::array<std::vector<Wide>, 3> chunks;
    for (int64_t first = 0; first < result.count(); first += chunk_size) {
      for (auto& chunk : chunks) chunk.resize(std::min(chunk_size, result.count() - first));
      for (size_t i = 0; i < operands.size(); ++i) load<Wide>(operands[i], first, chunks.at(i));
      auto& [a, b, c] = chunks;
      for (size_t i = 0; i < a.size(); ++i) a[i] = element(op.function, dtype, a[i], b[i], c[i]);
      store<Wide>(a, result, first);
    }
    return result;
  });
}

}  // namespace ingot::reference
