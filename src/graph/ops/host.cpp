#include "graph/ops/host.hpp"

#include <array>

#include "base/error.hpp"

namespace ingot {

std::span<const std::string_view> names_of(TextWork) {
  static constexpr std::array<std::string_view, 8> names = {"rank",  "join",    "split", "lower",
                                                            "upper", "matches", "print", "parse"};
  return names;
}

namespace ops {
namespace {

/// The shape without the axis of bytes.
Shape shape_of_strings(const Type& type) {
  require(type.dtype == DType::string && type.rank() >= 1, "expected strings, but found {}", type);
  return {type.shape.begin(), type.shape.end() - 1};
}

Type strings_type(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return {DType::string, std::move(shape)};
}

}  // namespace

Types Text::infer(const Operands& in) const {
  using enum TextWork;
  in.require_count(work == join ? 2 : 1, work == join ? 2 : 1);
  const bool grows = work == split || work == lower || work == upper;
  require(fresh.size() == (grows ? 1 : 0) && (!grows || fresh[0].symbol_name()), "it cannot bind the sizes {}", fresh);
  if (work == print) return {strings_type(in[0].shape, {printed_width})};

  const Shape shape = shape_of_strings(in[0]);
  const Dim& width = in[0].shape.back();
  switch (work) {
    case rank:
      require(shape.size() == 1, "expected a vector of strings, but found {}", in[0]);
      return {{DType::i64, shape}, in[0]};
    case join:
      require(shape_of_strings(in[1]) == shape, "cannot join {} and {}", in[0], in[1]);
      return {strings_type(shape, {width + in[1].shape.back()})};
    case split: return {strings_type(shape, {fresh[0], width}), {DType::i64, shape}};
    case matches: return {{DType::boolean, shape}};
    case parse: return {{to, shape}};
    default: return {strings_type(shape, fresh)};
  }
}

Types Draw::infer(const Operands& in) const {
  in.require_count(0, 0);
  return {{unseeded ? DType::i64 : DType::u32, {}}};
}

}  // namespace ops
}  // namespace ingot
