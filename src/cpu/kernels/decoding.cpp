#include "graph/ops/decoding.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/anchor.hpp"

namespace ingot::cpu {
namespace {

void plan_write(Anchor& anchor) {
  const Array& result = anchor.results[0];
  const Array slots = anchor.builder.dense(anchor.inputs[1]);
  const Array rows = anchor.program().scratch(result.dtype, anchor.inputs[2].shape);
  anchor.builder.store(anchor.inputs[2], rows);
  const int64_t width = rows.count() / slots.count();
  const int64_t bytes = width * bytes_of(result.dtype);
  anchor.program().add_pass(slots.count(), width, [=](const Frame& frame, int64_t row) {
    const int64_t slot = frame.first<int64_t>(slots)[row];
    if (slot < 0 || slot >= result.sizes[0]) return;
    std::memcpy(frame.base<std::byte>(result) + slot * bytes, frame.base<std::byte>(rows) + row * bytes, bytes);
  });
}

void weigh_logits(const Simd& simd, const float* logits, float temperature, std::span<float> weights) {
  std::array<float, most_lanes> number{};
  Map map{{{logits}, {number.data(), 0, 0}}, weights.data(), 0, 1, std::ssize(weights)};
  number.fill(simd.max(logits, std::ssize(weights)));
  simd.functions.sub(map);
  map.in[0] = {weights.data()};
  number.fill(temperature);
  simd.functions.div(map);
  simd.functions.exp(map);
}

double total_from(float least, std::span<const float> weights) {
  double total = 0;
  for (const float weight : weights) total += weight >= least ? weight : 0;
  return total;
}

/// The least weight that top-k and top-p keep. `spare` has room for the weights.
float least_kept(std::span<const float> weights, float top_k, float top_p, float* spare) {
  const auto count = static_cast<float>(weights.size());
  float least = 0;
  if (top_k >= 1 && top_k < count) {
    float* kth = spare + static_cast<int64_t>(top_k) - 1;
    std::nth_element(spare, kth, std::ranges::copy(weights, spare).out, std::greater());
    least = *kth;
  }
  if (top_p >= 1) return least;

  // The weights below the cutoff together make less than top-p leaves out, so they need not be sorted.
  const double total = total_from(least, weights);
  const float cutoff = std::max(least, static_cast<float>((1 - top_p) * total / count / 2));
  const std::span sorted(spare,
                         std::ranges::copy_if(weights, spare, [&](float weight) { return weight >= cutoff; }).out);
  std::ranges::sort(sorted, std::greater());
  double sum = 0;
  const auto last = std::ranges::find_if(sorted, [&](float weight) { return (sum += weight) >= top_p * total; });
  return last == sorted.end() ? cutoff : *last;
}

int64_t draw_token(std::span<const float> weights, float least, float uniform) {
  const double wanted = uniform * total_from(least, weights);
  double sum = 0;
  const auto found =
      std::ranges::find_if(weights, [&](float weight) { return (sum += weight >= least ? weight : 0) > wanted; });
  return found == weights.end() ? 0 : found - weights.begin();
}

void plan_sample(Anchor& anchor) {
  const Array logits = anchor.builder.dense(anchor.inputs[0]);
  const Array settings = anchor.builder.dense(anchor.inputs[1]);
  const Array& result = anchor.results[0];
  const int64_t tokens = logits.sizes[1];
  const Local<float> memory = anchor.program().local<float>(2 * tokens);
  const Simd* simd = &anchor.program().simd();
  anchor.program().add_pass(logits.sizes[0], 8 * tokens, [=](const Frame& frame, int64_t row) {
    const float* setting = frame.first(settings) + row * ops::Sample::setting_count;
    const std::span weights(memory.in(frame), tokens);
    weigh_logits(*simd, frame.first(logits) + row * tokens, setting[ops::Sample::temperature], weights);
    // A NaN has no place in an order.
    std::ranges::replace_if(weights, [](float weight) { return !(weight >= 0); }, 0.F);
    const float least =
        least_kept(weights, setting[ops::Sample::top_k], setting[ops::Sample::top_p], weights.data() + tokens);
    frame.first<int64_t>(result)[row] = draw_token(weights, least, setting[ops::Sample::uniform]);
  });
}

}  // namespace

constinit const Kernel write_kernel = {.plan = plan_write, .takes_integers = true};
constinit const Kernel sample_kernel = {plan_sample};

}  // namespace ingot::cpu
