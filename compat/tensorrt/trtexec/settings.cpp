#include "settings.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

constexpr int most_profiles = 1024;
constexpr int most_streams = 256;
constexpr double longest_time = 1e9;

/// These ask for what Ingot does anyway.
constexpr std::string_view redundant_flags =
    "--explicitBatch --useCudaGraph --threads --exposeDMA --includeDataTransfers --noSpinWait --int4";

constexpr std::string_view tuning_flags =
    "--maxBatch --timingCacheFile --noBuilderCache --noCudaGraph --tacticSources --avgTiming --minTiming --nvtxMode "
    "--heuristic --explicitPrecision --nativeInstanceNorm --ni --pluginInstanceNorm --pi --directIO --preview "
    "--maxAuxStreams --maxTactics --tilingOptimizationLevel --l2LimitForTiling --noCompilationCache "
    "--errorOnTimingCacheMiss --allocationStrategy --persistentCacheRatio --useManagedMemory --monitorMemory "
    "--asyncFileReader --tempdir --tempfileControls --versionCompatible --vc --excludeLeanRuntime --useRuntime "
    "--leanDLLPath --hardwareCompatibilityLevel --allowGPUFallback --layerDeviceTypes --setPluginsToSerialize "
    "--ignoreParsedPluginLibs --refit --dumpRefit --timeRefit --allowWeightStreaming --weightStreamingBudget "
    "--decomposableAttentions --distributiveIndependence --enablePluginOverride";

struct Refusal {
  std::string_view names;
  std::string_view reason;
};

/// To ignore any of these would change the result.
constexpr std::array<Refusal, 7> refusals = {{
    {"--uff --uffInput --uffNHWC --deploy --model --output", "convert the UFF or Caffe model to ONNX, and use --onnx"},
    {"--useDLACore --buildDLAStandalone", "Ingot does not run on a DLA"},
    {"--safe --consistency --restricted", "Ingot has no safety runtime"},
    {"--runtimePlatform", "Ingot builds for Linux only"},
    {"--stripWeights --stripAllWeights --weightless --refitFromOnnx", "an Ingot engine always holds its weights"},
    {"--markDebug --saveDebugTensors --saveAllDebugTensors --loadRefOutputs --refPair --atol --rtol --accuracy*",
     "use `ingot verify` to check outputs and layers"},
    {"--tune* --tuning*", "Ingot tunes its kernels in every build, and has no search over builds"},
}};

std::string names_of(const std::vector<Flag>& flags) {
  std::vector<std::string> names;
  for (const Flag& flag : flags) {
    if (std::ranges::count(names, printable(flag.name)) == 0) names.push_back(printable(flag.name));
  }
  return join(names);
}

void refuse_unsupported(Flags& flags) {
  std::vector<std::string> lines;
  for (const Refusal& refusal : refusals) {
    const std::vector<Flag> found = flags.take_all(refusal.names);
    if (!found.empty()) lines.push_back(text("Not supported: {}: {}", names_of(found), refusal.reason));
  }
  if (const auto batch = flags.take("--batch"); batch && batch->integer(0, INT_MAX) > 1) {
    lines.emplace_back("Not supported: --batch: the batch is part of an input's shape, so give it with --shapes");
  }
  if (!lines.empty()) fail("{}", join(lines, "\n"));
}

void read_precision(Flags& flags, Settings& settings) {
  const bool tf32 = !flags.take_switch("--noTF32");
  if (flags.take_switch("--stronglyTyped")) {
    if (flags.take_switch("--best")) throw UsageError("--best cannot be used with --stronglyTyped");
    const std::vector<Flag> dropped = flags.take_all("--fp16 --bf16 --int8 --fp8 --int4");
    if (!dropped.empty()) warn("With --stronglyTyped the model's own types hold. Ignored: {}", names_of(dropped));
    settings.precision = "model";
    return;
  }
  const bool best = flags.take_switch("--best");
  const bool fp16 = flags.take_switch("--fp16");
  const bool bf16 = flags.take_switch("--bf16");
  const bool int8 = flags.take_switch("--int8");
  const bool fp8 = flags.take_switch("--fp8");
  if (int8 && fp8) throw UsageError("--fp8 cannot be used with --int8");
  if (fp16 && bf16) warn("An Ingot engine has one precision, so of --fp16 and --bf16 this one uses FP16");
  settings.precision = best || fp16 ? "fp16" : bf16 ? "bf16" : tf32 ? "tf32" : "fp32";
  settings.quantization = int8   ? Quantization::int8
                          : fp8  ? Quantization::fp8
                          : best ? Quantization::best
                                 : Quantization::none;
}

/// Returns the flags that have no effect.
std::vector<Flag> read_calibration(Flags& flags, Settings& settings) {
  const bool uses_cache = settings.quantization == Quantization::int8 || settings.quantization == Quantization::best;
  if (uses_cache) settings.calibration_cache = flags.take_path("--calib");
  // A cache is the only source of scales, and needs no shapes.
  std::vector<Flag> ignored =
      flags.take_all("--calib --calibProfile --minShapesCalib --optShapesCalib --maxShapesCalib");
  for (const Flag& flag : ignored) {
    if (flag.name.ends_with("ShapesCalib")) flag.shapes();
  }
  return ignored;
}

/// Returns the flags that have no effect.
std::vector<Flag> read_layer_types(Flags& flags, Settings& settings) {
  // A layer's precision counts for more than the type of its output, and so comes later.
  std::vector<Flag> given = flags.take_all("--layerOutputTypes");
  std::ranges::move(flags.take_all("--layerPrecisions"), std::back_inserter(given));
  const auto constraints = flags.take("--precisionConstraints");
  const bool binding =
      constraints && constraints->one_of("none|obey|prefer") != "none" && settings.precision != "model";
  for (const Flag& flag : given) {
    for (const auto& [layers, types] : flag.entries()) {
      const Flag first = {flag.name, types.value.substr(0, types.value.find('+'))};
      const std::string& type = first.one_of("fp32|fp16|bf16|int8|fp8|int32|int64|bool|uint8|int4");
      const bool is_precision = type.starts_with("fp") || type == "bf16" || type == "int8";
      if (binding && is_precision) settings.pins.emplace_back(layers, type);
    }
  }
  return binding ? std::vector<Flag>() : given;
}

void check_pool_sizes(const Flag& flag) {
  for (const auto& [pool, size] : flag.entries()) {
    Flag{flag.name, pool}.one_of("workspace|dlaSRAM|dlaLocalDRAM|dlaGlobalDRAM|tacticSharedMem");
    Flag{flag.name, size.value.substr(0, size.value.find_last_not_of("BKMGbkmgi") + 1)}.number(0, 1e18);
  }
}

/// A workspace bounds only scratch memory. Ingot's memory limit counts weights too, so it would fail builds that pass.
std::vector<Flag> take_tuning(Flags& flags) {
  std::vector<Flag> given =
      flags.take_all(text("--workspace --memPoolSize --builderOptimizationLevel --sparsity {}", tuning_flags));
  for (const Flag& flag : given) {
    if (flag.name == "--workspace") flag.number(0, 1e18);
    if (flag.name == "--memPoolSize") check_pool_sizes(flag);
    if (flag.name == "--builderOptimizationLevel") flag.integer(0, 5);
    if (flag.name == "--sparsity" && flag.one_of("disable|enable|force") == "force") {
      fail("Not supported: --sparsity=force: it would zero half of the weights");
    }
  }
  return given;
}

void fill_missing_parts(ShapeProfile& profile) {
  const ShapeProfile given = profile;
  const auto fill = [](NamedShapes& part, const NamedShapes& first, const NamedShapes& second) {
    part.insert(first.begin(), first.end());
    part.insert(second.begin(), second.end());
  };
  fill(profile.min, given.opt, given.max);
  fill(profile.opt, given.max, given.min);
  fill(profile.max, given.opt, given.min);
  for (const auto& [name, opt] : profile.opt) {
    if (!given.min.contains(name) || !given.opt.contains(name) || !given.max.contains(name)) {
      warn("Input {} lacks one of --minShapes, --optShapes and --maxShapes, so another stands in", quote(name));
    }
    const std::vector<int64_t>& min = profile.min[name];
    const std::vector<int64_t>& max = profile.max[name];
    if (!std::ranges::equal(min, opt, std::less_equal()) || !std::ranges::equal(opt, max, std::less_equal())) {
      fail("The shapes of input {} must have one rank, and min <= opt <= max, but are {}, {} and {}", quote(name),
           shape_text(min), shape_text(opt), shape_text(max));
    }
  }
}

std::vector<ShapeProfile> read_profiles(Flags& flags, const NamedShapes& run_shapes) {
  std::vector<ShapeProfile> profiles(1);
  size_t current = 0;
  for (const Flag& flag : flags.take_all("--profile --minShapes --optShapes --maxShapes")) {
    if (flag.name == "--profile") {
      current = flag.integer(0, most_profiles - 1);
      profiles.resize(std::max(profiles.size(), current + 1));
      continue;
    }
    ShapeProfile& profile = profiles[current];
    NamedShapes& part = flag.name == "--minShapes"   ? profile.min
                        : flag.name == "--optShapes" ? profile.opt
                                                     : profile.max;
    for (const auto& [name, shape] : flag.shapes()) part[name] = shape;
  }
  for (ShapeProfile& profile : profiles) {
    fill_missing_parts(profile);
    if (profile.opt.empty() && profiles.size() > 1) {
      throw UsageError("Profiles are numbered from 0 with no gaps, and each --profile is followed by its shapes");
    }
    if (profile.opt.empty()) profile = {run_shapes, run_shapes, run_shapes};
  }
  return profiles;
}

Schedule read_schedule(Flags& flags) {
  Schedule schedule;
  if (const auto flag = flags.take("--iterations")) schedule.iterations = std::max(flag->integer(0, INT_MAX), 1);
  if (const auto flag = flags.take("--warmUp")) schedule.warm_up_ms = flag->number(0, longest_time);
  if (const auto flag = flags.take("--duration")) {
    schedule.duration_seconds = flag->value == "-1" ? -1 : flag->number(0, longest_time);
  }
  if (const auto flag = flags.take("--sleepTime")) schedule.sleep_ms = flag->number(0, longest_time);
  if (const auto flag = flags.take("--idleTime")) schedule.idle_ms = flag->number(0, longest_time);
  if (const auto flag = flags.take("--infStreams --streams")) schedule.streams = flag->integer(1, most_streams);
  schedule.transfers = !flags.take_switch("--noDataTransfers");
  schedule.spin_wait = flags.take_switch("--useSpinWait");
  return schedule;
}

void read_reports(Flags& flags, Settings& settings) {
  if (const auto flag = flags.take("--avgRuns")) settings.average_runs = flag->integer(1, INT_MAX);
  if (const auto flag = flags.take("--percentile")) {
    settings.percentiles.clear();
    for (const std::string& item : split(flag->value, ',')) {
      settings.percentiles.push_back(Flag{flag->name, item}.number(0, 100));
    }
  }
  if (const auto flag = flags.take("--profilingVerbosity")) {
    const std::string& detail = flag->one_of("layer_names_only|detailed|none|default|verbose");
    if (detail == "none") settings.layer_detail = LayerDetail::none;
    if (detail == "detailed" || detail == "verbose") settings.layer_detail = LayerDetail::full;
  }
  settings.times_file = flags.take_path("--exportTimes");
  settings.output = {flags.take_switch("--dumpOutput"), flags.take_path("--exportOutput")};
  settings.profile = {flags.take_switch("--dumpProfile"), flags.take_path("--exportProfile")};
  settings.layers = {flags.take_switch("--dumpLayerInfo"), flags.take_path("--exportLayerInfo")};
  settings.separate_profile_run = flags.take_switch("--separateProfileRun");
  settings.dump_raw_bindings = flags.take_switch("--dumpRawBindingsToFile");
  settings.dump_shape_profiles = flags.take_switch("--dumpOptimizationProfile");
}

}  // namespace

Settings read_settings(Flags flags) {
  Settings settings;
  read_precision(flags, settings);
  refuse_unsupported(flags);
  std::vector<Flag> ignored = take_tuning(flags);
  std::ranges::move(read_calibration(flags, settings), std::back_inserter(ignored));
  std::ranges::move(read_layer_types(flags, settings), std::back_inserter(ignored));
  flags.take_all(redundant_flags);

  settings.onnx = flags.take_path("--onnx");
  settings.load_engine = flags.take_path("--loadEngine");
  settings.save_engine = flags.take_path("--saveEngine");
  for (const Flag& flag : flags.take_all("--plugins --staticPlugins --dynamicPlugins")) {
    if (flag.value.empty()) flag.reject("a library's name after '='");
    settings.plugins.push_back(flag.value);
  }
  if (const auto flag = flags.take("--device")) settings.device = flag->integer(0, INT_MAX);
  settings.verbose = flags.take_switch("--verbose");
  if (const auto flag = flags.take("--shapes")) settings.shapes = flag->shapes();
  settings.profiles = read_profiles(flags, settings.shapes);
  settings.input_formats = flags.take("--inputIOFormats");
  settings.output_formats = flags.take("--outputIOFormats");

  settings.skip_inference = flags.take_switch("--skipInference --buildOnly");
  settings.time_deserialize = flags.take_switch("--timeDeserialize");
  settings.plan_version_only = flags.take_switch("--getPlanVersionOnly");
  if (const auto flag = flags.take("--useProfile")) settings.use_profile = flag->integer(0, most_profiles - 1);
  for (const Flag& flag : flags.take_all("--loadInputs")) {
    std::ranges::move(flag.entries(), std::back_inserter(settings.input_files));
  }
  settings.schedule = read_schedule(flags);
  read_reports(flags, settings);
  flags.require_all_taken();

  const bool loads = !settings.load_engine.empty();
  if (settings.model().empty()) throw UsageError("There is no model: give --onnx=FILE or --loadEngine=FILE");
  if (loads && !settings.save_engine.empty()) throw UsageError("--loadEngine cannot be used with --saveEngine");
  if (!loads && settings.plan_version_only) throw UsageError("--getPlanVersionOnly needs --loadEngine");
  if (!ignored.empty()) warn("Ignored, as they only tune TensorRT: {}", names_of(ignored));
  return settings;
}

std::string_view help_text() {
  return R"(Builds and times an Ingot engine, with the flags of TensorRT's trtexec. Each is --name or --name=value.

=== Model ===
  --onnx=FILE                 Build from an ONNX model
  --loadEngine=FILE           Load an engine that Ingot built
  --saveEngine=FILE           Save the engine
  --plugins=LIBRARY           Load plugins compiled for Ingot; also --staticPlugins and --dynamicPlugins
  --device=N                  The GPU (0). With 0 and no usable GPU, the CPU

=== Build ===
  --fp16, --bf16, --noTF32    The precision; the default is TF32
  --int8, --calib=CACHE       INT8 by the model's Q/DQ nodes or a calibration cache; with neither, only for timing
  --best                      INT8 if there are such scales, and otherwise FP16
  --fp8                       FP8 by the model's Q/DQ nodes
  --layerPrecisions=NAME:TYPE,...  With --precisionConstraints=obey or prefer; also --layerOutputTypes
  --stronglyTyped             Keep the model's own types
  --optShapes=SHAPES          Tune for these. SHAPES is NAME:1x3x224x224[,NAME:...]; a name may hold one *
  --minShapes=, --maxShapes=  Kept in the engine for NvInfer.h and Python; here every valid shape runs
  --profile=N                 The shapes that follow belong to profile N
  --inputIOFormats=TYPE:chw   The inputs' types, one for all or one for each; also --outputIOFormats
  --skipInference             Stop after the build; also --buildOnly

=== Inference ===
  --shapes=SHAPES             The shapes to run; the default is those of --useProfile=N (0)
  --loadInputs=NAME:FILE,...  Raw bytes. Other inputs are random floats, or integer ones
  --iterations=N              Time at least this many runs (10)
  --duration=S                and for at least this many seconds (3); -1 never ends
  --warmUp=MS                 after running for this long (200)
  --sleepTime=MS              Wait before the first run (0); --idleTime=MS waits between runs (0)
  --infStreams=N              Run this many contexts at once (1); also --streams
  --noDataTransfers           Do not copy inputs and outputs in each run
  --useSpinWait               Poll the GPU rather than sleep
  --timeDeserialize           Only time the loading of the engine
  --getPlanVersionOnly        Only print the release that built the engine

=== Reports ===
  --avgRuns=N                 Print the mean of every N runs (10)
  --percentile=P,...          The percentiles of the summary (90,95,99)
  --exportTimes=FILE          Each run's times
  --dumpOutput                The outputs; or --exportOutput=FILE, or --dumpRawBindingsToFile
  --dumpProfile               Each kernel's time; or --exportProfile=FILE
  --separateProfileRun        Give the summary as well as the profile
  --dumpLayerInfo             The kernels; or --exportLayerInfo=FILE
  --profilingVerbosity=LEVEL  How much of them: layer_names_only, detailed or none
  --dumpOptimizationProfile   The shapes that the engine is tuned for
  --verbose, --help

Flags that only tune TensorRT, such as --workspace, are ignored with a warning. Flags that would change the result and
that Ingot lacks, such as --useDLACore, are refused. Ingot is not affiliated with NVIDIA.)";
}

}  // namespace ingot::cli::trtexec
