#include "onnx/expert_layout.hpp"

#include "base/error.hpp"

namespace ingot::onnx {
namespace {

/// The weights of one output that lie together.
constexpr int64_t tile_depth = 64;

/// In an MMA, each of four threads holds two neighbours out of every eight weights. A word is one thread's share, with
/// the first of all its pairs before the second.
template <int bits>
void restore_tile(const uint8_t* from, uint8_t* to) {
  constexpr int pairs = 16 / bits;
  for (int stored = 0; stored < tile_depth; ++stored) {
    const int word = stored / (2 * pairs);
    const int place = word / 4 * 8 * pairs + stored % pairs * 8 + word % 4 * 2 + stored / pairs % 2;
    const int code = from[stored * bits / 8] >> stored * bits % 8 & ((1 << bits) - 1);
    to[place * bits / 8] |= code << place * bits % 8;
  }
}

/// The tiles of 16 / bits neighbouring outputs take turns.
template <int bits>
Tensor restore(const Tensor& codes, const Ints& shape) {
  constexpr int64_t turns = 16 / bits;
  constexpr int64_t tile_bytes = tile_depth * bits / 8;
  const int64_t tiles_of_row = shape[2] / tile_bytes;
  const Tensor stored = codes.transient();
  Tensor rows(DType::u8, shape);
  for (int64_t tile = 0; tile < rows.count() / tile_bytes; ++tile) {
    const int64_t row = tile / turns / tiles_of_row * turns + tile % turns;
    restore_tile<bits>(&stored.elements<uint8_t>()[tile * tile_bytes],
                       &rows.elements<uint8_t>()[row * shape[2] + tile / turns % tiles_of_row * tile_bytes]);
  }
  return rows;
}

}  // namespace

Tensor without_cuda_layout(const Tensor& codes, int64_t outputs, int64_t bits) {
  require(bits == 2 || bits == 4 || bits == 8, "the experts' weights must have 2, 4 or 8 bits, not {}", bits);
  require(codes.dtype() == DType::u8 && codes.shape().size() == 3, "expected the experts' codes, found {}",
          codes.type());
  const int64_t bytes = codes.shape()[1] * codes.shape()[2];
  require(outputs > 0 && outputs % (16 / bits) == 0 && bytes % outputs == 0 &&
              bytes / outputs % (tile_depth * bits / 8) == 0,
          "the experts' weights of {} are not whole tiles of the CUDA layout for {} outputs", codes.type(), outputs);
  const Ints shape = {codes.shape()[0], outputs, bytes / outputs};
  const auto work = bits == 2 ? restore<2> : (bits == 4 ? restore<4> : restore<8>);
  return Tensor::deferred(DType::u8, shape, [=] { return work(codes, shape); });
}

}  // namespace ingot::onnx
