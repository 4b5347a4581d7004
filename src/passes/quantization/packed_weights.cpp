#include "passes/quantization/packed_weights.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.hpp"
#include "base/threads.hpp"
#include "graph/half.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/quantization/dequantized.hpp"
#include "passes/rules/constants.hpp"
#include "reference/elements.hpp"

namespace ingot {
namespace {

/// Smaller matrices stay in the cache, so packing them would gain nothing.
constexpr int64_t least_packed_weights = 4096;
constexpr int64_t int4_block = 32;

bool has_packable_weights(const Node& node, const Uses& uses) {
  if (!node.op.as<ops::MatMul>() || node.inputs.size() > 3 || uses.is_fixed(node.inputs[0])) return false;
  const Value weights = node.inputs[1];
  return weights.rank() == 2 && uses.is_fixed(weights) && is_float(weights.dtype()) && weights.dtype() != DType::f64 &&
         known_at_most(least_packed_weights, weights.type().count());
}

/// In place of a MatMul, with its bias.
Value packed_product(const Node& node, const WeightFormat& format, Values weights) {
  weights.insert(weights.begin(), node.inputs[0]);
  const Value y = add_op(ops::PackedMatMul{format}, weights);
  return node.inputs.size() > 2 ? y + cast(node.inputs[2], y.dtype()) : y;
}

std::optional<Encoding> encoding_of(DType dtype) {
  switch (dtype) {
    case DType::u4:
    case DType::i4: return Encoding::int4;
    case DType::u8:
    case DType::i8: return Encoding::int8;
    case DType::f8e4m3: return Encoding::fp8;
    case DType::f4e2m1: return Encoding::fp4;
    default: return std::nullopt;
  }
}

/// A matrix of constants, dequantised, and then reshaped or transposed to [N, K].
struct StoredWeights {
  Value codes;
  Value scale;
  /// It may be null.
  Value zero;
  /// The axis of `codes` that K runs along.
  int axis = 1;

  static std::optional<StoredWeights> of(Value weights) {
    std::vector<const Op*> views;
    for (; weights.node->op.role() == Role::view || weights.as<ops::Cast>(); weights = weights.input(0)) {
      if (!is_float(weights.dtype()) || bits_of(weights.dtype()) < 16) return std::nullopt;
      if (!weights.as<ops::Cast>()) views.push_back(&weights.node->op);
    }
    if (!is_a(Function::mul, weights) || !is_float(weights.dtype()) || weights.rank() != 2) return std::nullopt;
    const bool has_zero = is_a(Function::sub, weights.input(0));
    const Value numbers = has_zero ? weights.input(0).input(0) : weights.input(0);
    if (!numbers.as<ops::Cast>() || !constant_of(numbers.input(0)) || numbers.shape() != weights.shape())
      return std::nullopt;

    std::optional<View> view = View::whole(numbers);
    for (const Op* op : views | std::views::reverse) view = view ? view->then(*op) : view;
    if (!view || view->offset != 0 || product(view->shape) != numbers.type().count()) return std::nullopt;
    const bool is_transposed = view->strides == Shape{1, view->shape[0]} && view->shape[0] == numbers.size(1);
    if (!is_transposed && !view->is_contiguous()) return std::nullopt;
    return StoredWeights{numbers.input(0), weights.input(1), has_zero ? weights.input(0).input(1) : Value(),
                         is_transposed ? 0 : 1};
  }

  /// A scale or a zero point as [rows, blocks], without the Gather that repeats it. Null if it has no such form.
  Value by_block(Value parameter) const {
    while (parameter.as<ops::Cast>() && parameter.input(0).as<ops::Gather>()) parameter = parameter.input(0);
    const int64_t length = codes.size(axis).constant();
    if (const auto* repeat = parameter.as<ops::Gather>();
        repeat && repeat->axis == axis && parameter.shape() == codes.shape()) {
      const int64_t blocks = parameter.input(0).size(axis).constant();
      const Tensor places = evaluate_present(parameter.input(1));
      const auto is_in_its_block = [&](int64_t i) { return places.integer(i) == i / (length / blocks); };
      if (blocks == 0 || length % blocks != 0 ||
          !std::ranges::all_of(std::views::iota(int64_t{0}, length), is_in_its_block))
        return {};
      parameter = parameter.input(0);
    } else if (raise_rank(parameter, 2).size(axis) != 1) {
      return {};
    }
    parameter = move_axis(raise_rank(parameter, 2), axis, 1);
    return broadcast(parameter, {codes.size(1 - axis), parameter.size(1)});
  }
};

/// The codes as bytes, with K along the rows. `flip` makes signed codes unsigned.
Tensor unsigned_codes(const Tensor& stored, bool transposes, uint8_t flip) {
  const int bits = bits_of(stored.dtype());
  if (!transposes && flip == 0)
    return {DType::u8, {stored.byte_count()}, stored.bytes().data(), std::make_shared<Tensor>(stored)};
  Tensor codes(DType::u8, {stored.byte_count()});
  const int64_t rows = transposes ? stored.shape()[0] : 1;
  const int64_t columns = stored.count() / rows;
  const auto* from = reinterpret_cast<const uint8_t*>(stored.bytes().data());
  uint8_t* to = codes.elements<uint8_t>().data();
  // A band of rows stays in the cache while its columns are read.
  constexpr int64_t band = 128;
  for (int64_t first = 0; first < rows; first += band) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(rows, first + band); ++row) {
        const int64_t source = (row * columns + column) * bits;
        const int64_t target = (column * rows + row) * bits;
        to[target >> 3] |= ((from[source >> 3] >> (source & 7) & ((1 << bits) - 1)) ^ flip) << (target & 7);
      }
    }
  }
  return codes;
}

/// A zero point with a fraction would lose it in 16 bits, once it is moved to suit unsigned codes.
bool holds_integers(Value zero) {
  while (is_float(zero.dtype()) &&
         (zero.node->op.role() == Role::view || zero.as<ops::Cast>() || zero.as<ops::Gather>()))
    zero = zero.input(0);
  const std::optional<double> number = uniform_value(zero);
  return !is_float(zero.dtype()) || (number && *number == std::round(*number));
}

Value pack_stored(const Node& node, const StoredWeights& stored, Encoding encoding, const Uses& uses) {
  const Dim& columns = node.inputs[1].size(0);
  const int64_t depth = node.inputs[1].size(1).constant();
  const Value scales = stored.by_block(stored.scale);
  if (!scales) return {};
  const WeightFormat format = {encoding, stored.codes.size(stored.axis).constant() / scales.size(1).constant()};
  if (depth % format.block != 0 || depth * format.bits() % 8 != 0) return {};
  const auto by_column = [&](Value x) { return reshape(x, {columns, depth / format.block}); };

  const int flip = format.is_integer() && !is_unsigned(stored.codes.dtype()) ? format.default_zero() : 0;
  Value zeros = stored.zero ? stored.by_block(stored.zero) : scalar(*node.graph, scales.dtype(), 0);
  if (!zeros || (zeros.rank() > 0 && zeros.size(1) != 1 && zeros.size(1) != scales.size(1))) return {};
  const DType dtype = is_float(scales.dtype()) && bits_of(scales.dtype()) == 16 ? scales.dtype() : DType::f32;
  if (flip != 0 && dtype != DType::f32 && stored.zero && !holds_integers(stored.zero)) return {};
  zeros = cast(zeros, DType::f32) + flip;

  const Tensor codes = unsigned_codes(*constant_of(stored.codes), stored.axis == 0, flip);
  Values weights = {reshape(constant(*node.graph, codes), {columns, depth * format.bits() / 8}),
                    by_column(cast(scales, dtype))};
  if (fixed_number(zeros, uses) != format.default_zero())
    weights.push_back(by_column(broadcast(cast(zeros, dtype), scales.shape())));
  return packed_product(node, format, weights);
}

/// Stores one block's codes, and its scale at `index`. The codes go by the scale as it is stored.
void quantize_block(std::span<const float> weights, const WeightFormat& format, uint8_t* codes, const Tensor& scales,
                    int64_t index) {
  constexpr float largest_fp8 = 448;
  const float extreme = *std::ranges::max_element(weights, {}, [](float weight) { return std::abs(weight); });
  // INT4 has so few codes that the extreme weight takes the one, -8, that has no opposite.
  const float steps = format.encoding == Encoding::int4 ? -8 : format.encoding == Encoding::int8 ? 127 : largest_fp8;
  scales.set_number(index, extreme / steps);
  const auto scale = static_cast<float>(scales.number(index));
  const auto zero = static_cast<float>(format.default_zero());
  for (size_t i = 0; i < weights.size(); ++i) {
    require(std::isfinite(weights[i]), "a weight is {}, so it cannot be quantised", weights[i]);
    const float count = scale == 0 ? 0 : weights[i] / scale;
    const int code = format.is_integer() ? static_cast<int>(std::clamp(count + zero + 0.5F, 0.F, 2 * zero - 1))
                                         : to_small_float(DType::f8e4m3, std::clamp(count, -largest_fp8, largest_fp8));
    codes[i * format.bits() / 8] |= code << i * format.bits() % 8;
  }
}

Value quantize_product(const Node& node, Encoding encoding) {
  const int64_t columns = node.inputs[1].size(0).constant();
  const int64_t depth = node.inputs[1].size(1).constant();
  if (depth % int4_block != 0) return {};
  const std::optional<Tensor> stored = evaluate_constant(node.inputs[1]);
  if (!stored) fail(Fault::unsupported, "weights that can be refitted cannot be quantised by the build");
  const WeightFormat format = {encoding, encoding == Encoding::int4 ? int4_block : depth, encoding != Encoding::fp8};
  const Tensor weights = reference::converted(*stored, DType::f32);
  const Tensor codes(DType::u8, {columns, depth * format.bits() / 8});
  const int64_t blocks = depth / format.block;
  const Tensor scales(encoding == Encoding::int4 ? node.types[0].dtype : DType::f32, {columns, blocks});
  ThreadPool(0).for_each(columns, [&](int64_t column, int /*thread*/) {
    for (int64_t block = column * blocks; block < (column + 1) * blocks; ++block) {
      quantize_block(weights.elements<float>().subspan(block * format.block, format.block), format,
                     &codes.elements<uint8_t>()[block * format.block * format.bits() / 8], scales, block);
    }
  });
  return packed_product(node, format, {constant(*node.graph, codes), constant(*node.graph, scales)});
}

Values as_proposal(Value value) { return value ? Values{value} : Values(); }

}  // namespace

Rule pack_dequantized_weights(bool packs_bytes) {
  return {"pack-weights", [packs_bytes](const Node& node, const Uses& uses) -> Values {
            const auto stored = has_packable_weights(node, uses) ? StoredWeights::of(node.inputs[1]) : std::nullopt;
            const auto encoding = stored ? encoding_of(stored->codes.dtype()) : std::nullopt;
            if (!encoding) return {};
            // With a quantised input too, it is a quantised GEMM.
            if (bits_of(stored->codes.dtype()) == 8 && (!packs_bytes || Dequantized::of(node.inputs[0], uses)))
              return {};
            return as_proposal(pack_stored(node, *stored, *encoding, uses));
          }};
}

Rule quantize_weights(Encoding encoding, std::function<bool(const Node&)> wanted) {
  return {"quantize-weights", [encoding, wanted = std::move(wanted)](const Node& node, const Uses& uses) {
            return as_proposal(has_packable_weights(node, uses) && wanted(node) ? quantize_product(node, encoding)
                                                                                : Value());
          }};
}

}  // namespace ingot
