#include "cpu/kernels/window.hpp"

#include <algorithm>
#include <utility>

#include "cpu/kernels/quantized.hpp"
#include "cpu/quantized_gemms.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t window_elements_per_item = 16384;

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

std::vector<Sweep> sweeps_of(const Window& window, size_t axis, bool transposed, const Bindings& bindings) {
  const int64_t stride = window.strides[axis];
  const int64_t outputs = window.output[axis].evaluate(bindings);
  const int64_t pad = window.pads[axis].evaluate(bindings);
  const int64_t step = transposed ? stride : 1;
  std::vector<Sweep> sweeps;
  for (int64_t first = 0; first < std::min(step, outputs); ++first) {
    sweeps.push_back({first, step, divide_up(outputs - first, step), transposed ? 1 : stride});
  }
  for (int64_t tap = 0; tap < window.taps[axis]; ++tap) {
    const int64_t reach = tap * window.dilations[axis] - pad;
    const int64_t first = modulo(reach, step);
    if (first < std::ssize(sweeps)) sweeps[first].taps.push_back({tap, transposed ? (first - reach) / stride : reach});
  }
  return sweeps;
}

/// A pool treats all channels alike, so pixels that lie end to end are one wide pixel, which fills the vectors.
Slide joining_pixels(Slide slide) {
  const bool is_by_channel = slide.kind == Slide::Kind::weighted_sum || slide.finish.bias != nullptr;
  if (is_by_channel || slide.x_step != slide.channels || slide.y_step != slide.channels) return slide;
  slide.channels *= std::exchange(slide.pixels, 1);
  return slide;
}

/// One phase of a window, a piece of a line of output pixels at a time.
class Slider {
 public:
  Slider(Anchor& anchor, Array x, const Window& window, Phase phase, Slide::Kind kind, Sink sink)
      : simd_(&anchor.program().simd()),
        kind_(kind),
        x_(std::move(x)),
        weights_(anchor.weights),
        phase_(std::move(phase)),
        sink_(std::move(sink)),
        tap_strides_(Layout::dense(window.taps).strides),
        most_taps_(product(window.taps)),
        taps_(anchor.program().local<Slide::Tap>(3 * most_taps_)),
        piece_(std::min(phase_.back().count, 4 * divide_up(window_elements_per_item, 4 * sink_.width))) {
    for (int64_t& stride : tap_strides_) stride *= sink_.width;
    // The outputs along the last axis whose taps are all inside.
    const Sweep& sweep = phase_.back();
    inside_end_ = sweep.count;
    for (const Sweep::Tap& tap : sweep.taps) {
      inside_begin_ = std::max(inside_begin_, divide_up(-tap.input, sweep.input_step));
      inside_end_ = std::min(inside_end_, divide_up(x_.sizes[phase_.size()] - tap.input, sweep.input_step));
    }
  }

  int64_t count() const {
    int64_t lines = x_.sizes[0];
    for (size_t axis = 0; axis + 1 < phase_.size(); ++axis) lines *= phase_[axis].count;
    return lines * divide_up(phase_.back().count, piece_);
  }

  int64_t cost() const { return piece_ * sink_.width * divide_up(most_taps_, 4); }

  void operator()(const Frame& frame, int64_t item) const {
    const size_t last = phase_.size() - 1;
    const Sweep& sweep = phase_[last];
    const int64_t pieces = divide_up(sweep.count, piece_);
    const int64_t begin = item % pieces * piece_;
    const int64_t end = std::min(sweep.count, begin + piece_);

    // The taps that are inside along all the other axes.
    Slide::Tap* spare = taps_.in(frame) + most_taps_;
    std::span<Slide::Tap> outer(taps_.in(frame), 1);
    outer[0] = {};
    int64_t line = item / pieces;
    int64_t y_offset = 0;
    for (size_t axis = last; axis-- > 0; line /= phase_[axis].count) {
      const int64_t place = line % phase_[axis].count;
      y_offset += output_offset(axis, place);
      outer = extend(outer, axis, place, std::exchange(spare, outer.data()));
    }
    y_offset += line * sink_.result.strides[0];

    Slide slide{.kind = kind_,
                .x = frame.first(x_) + line * x_.strides[0],
                .x_step = sweep.input_step * x_.strides[last + 1],
                .weights = frame.first(weights_),
                .taps = taps_.in(frame) + 2 * most_taps_,
                .y_step = sweep.step * sink_.width,
                .channels = sink_.width};
    for (int64_t place = begin; place < end; place += slide.pixels) {
      const int64_t offset = y_offset + output_offset(last, place);
      slide.tap_count = std::ssize(extend(outer, last, place, taps_.in(frame) + 2 * most_taps_));
      slide.pixels = place >= inside_begin_ && place < inside_end_ ? std::min(end, inside_end_) - place : 1;
      slide.y = frame.base(sink_.result) + offset;
      slide.finish = sink_.finish(frame).from(offset, 0);
      simd_->slide(joining_pixels(slide));
    }
    sink_.complete(frame, y_offset + output_offset(last, begin), end - begin, sink_.width);
  }

 private:
  int64_t output_offset(size_t axis, int64_t place) const {
    return (phase_[axis].first + place * phase_[axis].step) * sink_.result.strides[axis + 1];
  }

  /// Writes each pair of one of `taps` and a tap along `axis` that is inside the input at `place`.
  std::span<Slide::Tap> extend(std::span<const Slide::Tap> taps, size_t axis, int64_t place, Slide::Tap* pairs) const {
    size_t count = 0;
    for (const Slide::Tap& known : taps) {
      for (const Sweep::Tap& tap : phase_[axis].taps) {
        const int64_t input = tap.input + place * phase_[axis].input_step;
        if (input < 0 || input >= x_.sizes[axis + 1]) continue;
        pairs[count++] = {known.input + input * x_.strides[axis + 1], known.weight + tap.number * tap_strides_[axis]};
      }
    }
    return {pairs, count};
  }

  const Simd* simd_;
  Slide::Kind kind_;
  Array x_;
  Array weights_;
  Phase phase_;
  Sink sink_;
  Ints tap_strides_;
  int64_t most_taps_;
  Local<Slide::Tap> taps_;
  int64_t piece_;
  int64_t inside_begin_ = 0;
  int64_t inside_end_ = 0;
};

void add_sliders(Anchor& anchor, const Array& x, const Window& window, bool transposed, Slide::Kind kind,
                 const Sink& sink) {
  for (Phase& phase : phases_of(window, transposed, anchor.bindings)) {
    const Slider slider(anchor, x, window, std::move(phase), kind, sink);
    anchor.program().add_pass(slider.count(), slider.cost(), slider);
  }
}

void plan_pool(Anchor& anchor) {
  const ops::Pool& pool = *anchor.node.op.as<ops::Pool>();
  if (pools_whole_words(anchor.node)) {
    const Array x = dense_bytes(anchor.builder, anchor.inputs[0]);
    const Array y = as_words(anchor.results[0]);
    const Slide::Kind kind = x.dtype == DType::u8 ? Slide::Kind::max_of_u8 : Slide::Kind::max_of_i8;
    return add_sliders(anchor, as_words(x), pool.window, false, kind, {y, y.sizes.back()});
  }
  const Slide::Kind kind = pool.reduction == Reduction::max ? Slide::Kind::max : Slide::Kind::sum;
  add_slide(anchor, anchor.builder.rows(anchor.inputs[0]), pool.window, false, kind);
}

}  // namespace

std::vector<Phase> phases_of(const Window& window, bool transposed, const Bindings& bindings) {
  std::vector<Phase> phases(1);
  for (size_t axis = 0; axis < window.taps.size(); ++axis) {
    std::vector<Phase> longer;
    for (const Sweep& sweep : sweeps_of(window, axis, transposed, bindings)) {
      for (const Phase& phase : phases) longer.emplace_back(phase).push_back(sweep);
    }
    phases = std::move(longer);
  }
  return phases;
}

void add_slide(Anchor& anchor, const Array& x, const Window& window, bool transposed, Slide::Kind kind) {
  const int64_t channels = x.sizes.back();
  const Sink sink = transposed ? anchor.sink_without_epilogue(channels) : anchor.finishing_sink(channels);
  add_sliders(anchor, x, window, transposed, kind, sink);
}

constinit const Kernel pool_kernel = {plan_pool};

}  // namespace ingot::cpu
