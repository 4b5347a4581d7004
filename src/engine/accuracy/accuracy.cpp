#include "engine/accuracy/accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/accuracy/calibration_cache.hpp"
#include "engine/accuracy/calibrator.hpp"
#include "engine/accuracy/error_limit.hpp"
#include "engine/accuracy/overflow.hpp"
#include "graph/text_form.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/quantization/qdq_placement.hpp"
#include "passes/rules/constants.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

bool has_layer_matching(const Graph& graph, std::string_view pattern) {
  bool found = false;
  for (const Node& node : graph.nodes()) {
    found = found || std::ranges::any_of(node.origins, [&](auto& layer) { return matches_pattern(layer, pattern); });
    with_nested_graphs(node.op, [&](const Graph& nested) {
      found = found || has_layer_matching(nested, pattern);
      return nullptr;
    });
  }
  return found;
}

/// A pin may also name a layer by its result, as `ingot verify` does.
std::vector<Pin> pins_by_layer(const Graph& imported, const AccuracyOptions& options, const Log& log) {
  std::vector<Pin> pins;
  for (const Pin& pin : options.pins) {
    const size_t before = pins.size();
    if (has_layer_matching(imported, pin.pattern)) pins.push_back(pin);
    for (const auto& [name, value] : options.names) {
      if (value.node->op.role() == Role::source || !matches_pattern(name, pin.pattern)) continue;
      for (const std::string& layer : value.node->origins) {
        if (!matches_pattern(layer, pin.pattern)) pins.push_back({layer, pin.precision});
      }
    }
    if (pins.size() == before) log.write(Severity::warning, "no layer's name matches the pin {}", quote(pin.pattern));
  }
  return pins;
}

bool is_quantized_already(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return is_matrix_op(node.op) && is_already_quantized(node); });
}

void require_numbers(const std::vector<Tensor>& batch, const Graph& graph) {
  for (size_t input = 0; input < batch.size(); ++input) {
    const Tensor& tensor = batch[input];
    for (int64_t index = 0; is_float(tensor.dtype()) && index < tensor.count(); ++index) {
      const double number = tensor.dtype() == DType::f32 ? tensor.elements<float>()[index] : tensor.number(index);
      if (std::isnan(number)) fail(Fault::invalid, "input {} holds NaN", quote(label_of(graph.inputs()[input])));
    }
  }
}

/// From options to the precision of each layer.
class Steering {
 public:
  Steering(const Graph& imported, const BuildOptions& options, const Log& log)
      : imported_(imported),
        options_(options.accuracy),
        threads_(options.device.threads),
        log_(log),
        precisions_{
            .overall = options.precision, .pins = pins_by_layer(imported, options_, log), .weights = options_.weights},
        has_int8_(precisions_.includes(Precision::int8)),
        quantizes_(has_int8_ || precisions_.includes(Precision::fp8)),
        method_(options_.method) {
    // A float keeps its digits at any magnitude, so clipping gains nothing.
    if (!has_int8_ && method_.kind == CalibrationMethod::Kind::entropy) method_ = {CalibrationMethod::Kind::minmax};
    check_options();
    if (!quantizes_) return;
    names_ = names_by_value(options_);
    layer_inputs_ = find_layer_inputs(imported, names_);
    choose_cache();
    check_names();
  }

  void run(Folding folding, Tally& tally, Blueprint& blueprint) {
    // With samples to go by, the model's own 16-bit work is decided afresh too.
    const bool widens = options_.samples.read && precisions_.overall != Precision::model;
    GraphPtr simplified = simplify(imported_, widens ? LayerPrecisions{Precision::fp32} : precisions_, log_, tally);
    std::optional<Calibrator> calibrator;
    std::optional<OverflowFinder> overflows;
    std::optional<ErrorLimiter> limiter;
    if (options_.samples.read) {
      // Several passes will want the weights.
      if (widens) simplified = fold_constants(*simplified);
      if (quantizes_ && !cache_ && !is_quantized_already(imported_)) {
        calibrator.emplace(imported_, names_, layer_inputs_, method_, threads_);
      }
      if (quantizes_ || precisions_.includes(Precision::fp16)) overflows.emplace(*simplified, precisions_, threads_);
      if (options_.max_error > 0) limiter.emplace(options_.max_error, threads_);
    }
    if (calibrator || overflows || limiter) {
      read_samples(calibrator ? "calibrating" : "running samples", [&](const std::vector<Tensor>& batch) {
        if (calibrator) calibrator->observe(batch);
        if (overflows) overflows->observe(batch);
        if (limiter) limiter->observe(batch);
      });
    }
    if (quantizes_) {
      blueprint.calibration_cache = use(calibrator ? calibrator->ranges(has_int8_) : cache_.value_or(Ranges()));
    }
    if (overflows) overflows->raise_layers(precisions_, log_);
    calibrator.reset();
    overflows.reset();
    if (limiter) limiter->raise_layers(*simplified, precisions_, log_);
    blueprint.portable = lower_precision(*simplified, precisions_, log_, tally, folding);
  }

 private:
  void check_options() const {
    const bool has_ranges = options_.cache || !options_.ranges.empty() || options_.default_range;
    require(!quantizes_ || options_.samples.read || has_ranges || is_quantized_already(imported_),
            "{} needs the range of each tensor: give typical inputs with --calibration DIR_OR_NPZ, or a calibration "
            "cache with --calibration-cache FILE (in the API: samples, a cache or ranges), or use a model that is "
            "quantised already",
            has_int8_ ? "int8" : "fp8");
    require(options_.max_error == 0 || options_.samples.read,
            "a limit on the error needs inputs to measure it on: give --calibration or --input (in the API: samples)");
    require(options_.max_error == 0 || precisions_.overall != Precision::tf32,
            "tf32 holds for a whole engine, so no layer can be raised to meet a limit on the error: use fp16 or fp32");
  }

  /// Ranges hold only for the weights that they were measured with, so samples win over a cache that may be for others.
  void choose_cache() {
    if (options_.cache || options_.samples.read) weights_mark_ = weights_mark(imported_);
    cache_ = options_.cache;
    if (!cache_ || cache_->contains(weights_mark_) || cache_->contains(std::string(any_weights_mark))) return;
    const bool is_stale = std::ranges::any_of(std::views::keys(*cache_), is_weights_mark);
    if (options_.samples.read && !is_quantized_already(imported_)) {
      log_.write(Severity::warning, "the calibration cache {}, so the ranges are measured on the samples instead",
                 is_stale ? "was made for other weights" : "does not say which weights it was made for");
      cache_.reset();
    } else if (is_stale) {
      log_.write(Severity::warning,
                 "the calibration cache was made for other weights, so its ranges may not suit these: give samples to "
                 "calibrate again");
    }
  }

  bool is_known(const std::string& name) const {
    return options_.names.contains(name) ||
           std::ranges::any_of(layer_inputs_, [&](const LayerInput& input) { return input.names[0] == name; });
  }

  void check_names() const {
    for (const auto& [name, range] : options_.ranges) {
      require(is_known(name), "a range is given for {}, but the model has no tensor of that name", quote(name));
    }
    if (!cache_ || layer_inputs_.empty() || !options_.ranges.empty() || options_.default_range) return;
    require(std::ranges::any_of(*cache_, [&](const auto& entry) { return is_known(entry.first); }),
            "the calibration cache names none of the model's tensors, such as {}: calibrate this model afresh",
            quote(layer_inputs_[0].names[0]));
  }

  void read_samples(const std::string& stage, const std::function<void(const std::vector<Tensor>&)>& observe) const {
    int64_t done = 0;
    for (;; ++done) {
      const int64_t expected = options_.samples.batch_count;
      log_.progress(stage, done, done <= expected && expected > 0 ? expected : done + 1);
      const std::vector<Tensor> batch = options_.samples.read(done, imported_.inputs().size());
      if (batch.empty()) break;
      try {
        require_numbers(batch, imported_);
        observe(batch);
      } catch (const Error& error) {
        throw error.within(text("sample batch {}", done));
      }
    }
    require(done > 0, "there are no samples: the first batch was not given");
    if (done != options_.samples.batch_count) log_.progress(stage, done, done);
  }

  /// Gives the layers their ranges, and returns the cache that would give them the same.
  std::string use(Ranges measured) {
    precisions_.input_ranges = ranges_by_layer(layer_inputs_, names_, measured, options_);
    report_float_layers();
    for (const auto& [name, range] : options_.ranges) {
      measured[name] = range;
      measured.erase(float_mark(name));
    }
    // TensorRT too leaves a tensor in floats if the cache lacks it.
    std::erase_if(measured, [](const auto& entry) { return entry.second == 0; });
    if (!measured.empty() && !cache_ && options_.samples.read) measured[weights_mark_] = as_cached(1);
    return measured.empty() ? "" : write_calibration_cache(measured, method_);
  }

  void report_float_layers() const {
    constexpr size_t most_listed = 8;
    std::vector<std::string> listed;
    size_t wanted = 0;
    size_t left = 0;
    for (const LayerInput& input : layer_inputs_) {
      if (!is_matrix_op(input.reader->op) || !is_quantized(precisions_.of(*input.reader))) continue;
      ++wanted;
      if (precisions_.input_range(*input.reader) == 0 && ++left <= most_listed) listed.push_back(quote(input.names[0]));
    }
    if (is_quantized_already(imported_) && left == wanted) return;
    if (left > most_listed) listed.emplace_back("...");
    if (wanted == 0) {
      log_.write(
          Severity::warning,
          "no layer is quantised: only products and convolutions with weights and at least 16 input channels are");
    } else if (left > 0) {
      log_.write(
          left == wanted ? Severity::warning : Severity::info,
          "{} of {} layers stay in floats, as their inputs have no range, or none that suits all their values: {}",
          left, wanted, join(listed));
    }
  }

  const Graph& imported_;
  const AccuracyOptions& options_;
  int threads_;
  const Log& log_;
  LayerPrecisions precisions_;
  bool has_int8_;
  bool quantizes_;
  CalibrationMethod method_;
  /// The one that was given, unless samples win over it.
  std::optional<Ranges> cache_;
  std::string weights_mark_;
  NamesByValue names_;
  std::vector<LayerInput> layer_inputs_;
};

}  // namespace

void optimize_accurately(const Graph& imported, const BuildOptions& options, Folding folding, Blueprint& blueprint,
                         const Log& log) {
  if (log.on_dump) log.on_dump(Dump::graph, "imported", to_string(imported));
  Tally tally;
  tally.limit = options.debug.max_rewrites.value_or(tally.limit);
  Steering(imported, options, log).run(folding, tally, blueprint);
  if (!options.debug.max_rewrites) return;
  log.write(Severity::info, "made {} rewrites{}", tally.done,
            tally.last.empty() ? "" : ", the last of which was " + tally.last);
}

}  // namespace ingot
