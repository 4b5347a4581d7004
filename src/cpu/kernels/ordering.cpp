#include "graph/ops/ordering.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/anchor.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t lines_per_item = 1024;

/// Null for `replace`.
MapFunction function_of(const Simd& simd, Update update, DType dtype) {
  const DType carrier = carrier_of(dtype);
  switch (update) {
    case Update::add: return find_function(simd, dtype == DType::boolean ? Function::max : Function::add, carrier);
    case Update::mul: return find_function(simd, Function::mul, carrier);
    case Update::min: return find_function(simd, Function::min, carrier);
    case Update::max: return find_function(simd, Function::max, carrier);
    default: return nullptr;
  }
}

/// The updates must land in order, so the threads share out the columns.
void plan_scatter(Anchor& anchor) {
  const Array& result = anchor.results[0];
  anchor.builder.store(anchor.inputs[0], result);
  const Array indices = anchor.builder.dense(anchor.inputs[1]);
  const Array updates = anchor.builder.dense(anchor.inputs[2]);
  const Update update = anchor.node.op.as<ops::Scatter>()->update;
  const MapFunction combine = function_of(anchor.program().simd(), update, anchor.inputs[0].dtype);
  const int64_t width = result.count() / result.sizes[0];
  const int64_t bytes = bytes_of(result.dtype);
  const auto work = [=](const Frame& frame, int64_t item) {
    const int64_t column = item * lines_per_item;
    const int64_t columns = std::min(lines_per_item, width - column);
    for (int64_t k = 0; k < indices.sizes[0]; ++k) {
      const int64_t row = frame.first<int64_t>(indices)[k];
      if (row < 0 || row >= result.sizes[0]) continue;
      const std::byte* from = frame.base<std::byte>(updates) + (updates.offset + k * width + column) * bytes;
      std::byte* to = frame.base<std::byte>(result) + (row * width + column) * bytes;
      if (combine != nullptr) {
        combine({{{to}, {from}}, to, 0, 1, columns});
      } else {
        std::memcpy(to, from, columns * bytes);
      }
    }
  };
  anchor.program().add_pass(divide_up(width, lines_per_item), indices.count() * lines_per_item, work);
}

template <typename T, typename Total>
void add_accumulation(Program& program, const Array& x, bool multiplies, const Array& result) {
  const int64_t length = x.sizes.back();
  program.add_pass(x.count() / length, 4 * length, [=](const Frame& frame, int64_t row) {
    Total total = multiplies ? 1 : 0;
    for (int64_t at = row * length; at < (row + 1) * length; ++at) {
      total = multiplies ? total * frame.first<T>(x)[at] : total + frame.first<T>(x)[at];
      frame.first<T>(result)[at] = static_cast<T>(total);
    }
  });
}

void plan_accumulate(Anchor& anchor) {
  const Array x = anchor.builder.dense(anchor.inputs[0]);
  const bool multiplies = anchor.node.op.as<ops::Scan>()->reduction == Reduction::product;
  const auto add = x.dtype == DType::f32 ? add_accumulation<float, double> : add_accumulation<uint64_t, uint64_t>;
  add(anchor.program(), x, multiplies, anchor.results[0]);
}

struct Box {
  float left, top, right, bottom;
  int64_t label;

  float area() const { return (right - left) * (bottom - top); }

  bool hides(const Box& other, float threshold) const {
    if (label != other.label) return false;
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float shared = width * height;
    return (width <= 0 || height <= 0 ? 0 : shared / (area() + other.area() - shared)) > threshold;
  }
};

void plan_suppress(Anchor& anchor) {
  const Array corners = anchor.builder.dense(anchor.inputs[0]);
  const Array labels = anchor.builder.dense(anchor.inputs[1]);
  const Array threshold = anchor.builder.dense(anchor.inputs[2]);
  const Array& result = anchor.results[0];
  const int64_t count = labels.sizes[1];
  const int64_t wanted = anchor.node.op.as<ops::NonMaxSuppression>()->most_wanted;
  const int64_t most = wanted > 0 ? wanted : count;
  const Local<Box> memory = anchor.program().local<Box>(count);
  anchor.program().add_pass(labels.sizes[0], 16 * count, [=](const Frame& frame, int64_t group) {
    Box* kept_end = memory.in(frame);
    for (int64_t at = group * count; at < (group + 1) * count; ++at) {
      const float* corner = frame.first(corners) + 4 * at;
      const Box box{corner[0], corner[1], corner[2], corner[3], frame.first<int64_t>(labels)[at]};
      const auto hides = [&, limit = *frame.first(threshold)](const Box& kept) { return kept.hides(box, limit); };
      const bool keeps =
          box.label >= 0 && kept_end - memory.in(frame) < most && std::none_of(memory.in(frame), kept_end, hides);
      if (keeps) *kept_end++ = box;
      frame.first(result)[at] = keeps ? 1 : 0;
    }
  });
}

}  // namespace

constinit const Kernel scatter_kernel = {.plan = plan_scatter, .takes_integers = true};
constinit const Kernel scan_kernel = {.plan = plan_accumulate, .takes_integers = true};
constinit const Kernel nms_kernel = {plan_suppress};

}  // namespace ingot::cpu
