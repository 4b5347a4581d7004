#include "settings.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "log.hpp"

namespace ingot::cli::trtexec {
namespace {

constexpr int most_profiles = 1024;
constexpr int most_streams = 256;
constexpr double longest_time = 1e9;

/// These ask for what Ingot does anyway.
constexpr std::string_view redundant_flags = "--explicitBatch --useCudaGraph --threads --exposeDMA --int4";

constexpr std::string_view tuning_flags =
    "--maxBatch --timingCacheFile --noBuilderCache --noCudaGraph --tacticSources --avgTiming --minTiming --nvtxMode "
    "--heuristic --explicitPrecision --nativeInstanceNorm --ni --pluginInstanceNorm --pi --directIO --preview "
    "--maxAuxStreams --maxTactics --tilingOptimizationLevel --l2LimitForTiling --noCompilationCache "
    "--errorOnTimingCacheMiss --allocationStrategy --persistentCacheRatio --useManagedMemory --monitorMemory "
    "--asyncFileReader --tempdir --tempfileControls --versionCompatible --vc --excludeLeanRuntime --useRuntime "
    "--leanDLLPath --hardwareCompatibilityLevel --allowGPUFallback --layerDeviceTypes --setPluginsToSerialize "
    "--ignoreParsedPluginLibs --allowWeightStreaming --weightStreamingBudget "
    "--decomposableAttentions --distributiveIndependence --adjustForDLA --uint8AsymmetricQuantizationDLA";

struct Refusal {
  std::string_view names;
  std::string_view reason;
};

/// To ignore any of these would change the result.
constexpr std::array<Refusal, 7> refusals = {{
    {"--uff --uffInput --uffNHWC --deploy --model --output", "convert the UFF or Caffe model to ONNX, and use --onnx"},
    {"--useDLACore --buildDLAStandalone --reportCapabilityDLA", "Ingot does not run on a DLA"},
    {"--safe --consistency --restricted --safetyPlugins --dumpKernelText --cpuOnly --remoteAutoTuningConfig",
     "Ingot has no safety runtime"},
    {"--runtimePlatform", "Ingot builds for Linux only"},
    {"--markDebug --saveDebugTensors --saveAllDebugTensors --markUnfusedTensorsAsDebugTensors",
     "use `ingot verify` to check outputs and layers"},
    {"--enablePluginOverride", "a plugin cannot override one of ONNX's operators, so give its node another domain"},
    {"--tune* --tuning* --setBuildRoute --helpBuildRoute --saveAllEngines --dryRun --continue",
     "Ingot tunes its kernels in every build, and has no search over builds"},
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
  // Release 11 is always strongly typed and has no flags for precision, so a script that gives one has asked for
  // Ingot's.
  const bool is_release_11 = followed_release().major >= 11;
  if (flags.take_switch("--stronglyTyped") && !is_release_11) {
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
  settings.precision = best || fp16 ? "fp16" : bf16 ? "bf16" : is_release_11 ? "model" : tf32 ? "tf32" : "fp32";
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
std::vector<Flag> take_tuning(Flags& flags, Settings& settings) {
  for (const Flag& flag : flags.take_all("--builderOptimizationLevel")) {
    const int64_t level = flag.integer(0, 5);
    settings.tuning = level == 0 ? "none" : level <= 3 ? "quick" : "full";
  }
  std::vector<Flag> given = flags.take_all(text("--workspace --memPoolSize --sparsity {}", tuning_flags));
  for (const Flag& flag : given) {
    if (flag.name == "--workspace") flag.number(0, 1e18);
    if (flag.name == "--memPoolSize") check_pool_sizes(flag);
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
  const bool is_release_11 = followed_release().major >= 11;
  const auto choose = [&](std::string_view on, std::string_view off, bool otherwise) {
    const bool is_on = flags.take_switch(on);
    return !flags.take_switch(off) && (is_on || otherwise);
  };
  schedule.transfers = choose("--includeDataTransfers", "--noDataTransfers", !is_release_11);
  schedule.spin_wait = choose("--useSpinWait", "--noSpinWait", is_release_11);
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
  settings.separate_profile_run = flags.take_switch("--separateProfileRun") || followed_release().major >= 11;
  settings.dump_raw_bindings = flags.take_switch("--dumpRawBindingsToFile");
  settings.dump_shape_profiles = flags.take_switch("--dumpOptimizationProfile");
}

void read_refit(Flags& flags, Settings& settings) {
  settings.strip_weights = flags.take_switch("--stripWeights --stripAllWeights --weightless");
  settings.refit_onnx = flags.take_path("--refitFromOnnx");
  settings.refittable = flags.take_switch("--refit") || settings.strip_weights || !settings.refit_onnx.empty();
  settings.dump_refit = flags.take_switch("--dumpRefit");
  settings.time_refit = flags.take_switch("--timeRefit");
}

void read_references(Flags& flags, Settings& settings) {
  int number = 0;
  for (const Flag& flag : flags.take_all("--refPair --loadInputs --loadRefOutputs")) {
    if (flag.name == "--refPair") {
      number = flag.integer(0, INT_MAX);
      continue;
    }
    ReferencePair& pair = settings.pairs[number];
    std::ranges::move(flag.entries(), std::back_inserter(flag.name == "--loadInputs" ? pair.inputs : pair.references));
  }
  if (settings.pairs.empty()) settings.pairs[0] = {};
  AccuracyCheck& check = settings.accuracy;
  if (const auto flag = flags.take("--accuracyAlgorithm")) {
    const std::string& name = flag->one_of("l0|l1|l2|lInf|cos");
    check.algorithm = name == "cos" ? "Cosine" : 'L' + name.substr(1);
  }
  if (const auto flag = flags.take("--atol")) check.atol = flag->number(0, 1e300);
  if (const auto flag = flags.take("--rtol")) check.rtol = flag->number(0, 1e300);
  if (const auto flag = flags.take("--accuracyThreshold")) check.threshold = flag->number(0, 1e300);
}

}  // namespace

const Release& followed_release() {
  static constexpr std::array<Release, 4> releases = {
      {{7, "7.2.3", "7203"}, {8, "8.6.1", "8601"}, {10, "10.16.0", "101600"}, {11, "11.1.0", "110100"}}};
  const char* given = std::getenv("INGOT_TENSORRT_VERSION");
  const std::string wanted = given && *given ? given : "10";
  for (const Release& release : releases) {
    if (wanted == std::to_string(release.major)) return release;
  }
  fail("INGOT_TENSORRT_VERSION must be 7, 8, 10 or 11, but is {}", quote(wanted));
}

Settings read_settings(Flags flags) {
  Settings settings;
  read_precision(flags, settings);
  refuse_unsupported(flags);
  std::vector<Flag> ignored = take_tuning(flags, settings);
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
  read_refit(flags, settings);
  read_references(flags, settings);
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

}  // namespace ingot::cli::trtexec
