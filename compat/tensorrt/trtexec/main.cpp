#include <cstdio>
#include <cstdlib>
#include <new>

#include "accuracy.hpp"
#include "bindings.hpp"
#include "building.hpp"
#include "console.hpp"
#include "descriptions.hpp"
#include "files.hpp"
#include "log.hpp"
#include "reports.hpp"

namespace ingot::cli::trtexec {
namespace {

double mebibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

int64_t serialized_bytes(const Engine& engine) {
  int64_t bytes = 0;
  const auto count = [](void* total, const void*, size_t size) {
    *static_cast<int64_t*>(total) += static_cast<int64_t>(size);
    return 0;
  };
  if (ingot_engine_write(engine.handle(), count, &bytes) != INGOT_OK) fail("{}", ingot_last_error());
  return bytes;
}

Options engine_options(const Settings& settings) {
  Options options;
  // Scripts say --device=0 out of habit, so it does not insist on a GPU as other numbers do.
  options.device(settings.device == 0 ? "auto" : text("cuda:{}", settings.device));
  options.on_log([verbose = settings.verbose](Severity severity, const std::string& message) {
    if (severity == INGOT_LOG_WARNING) write_log(Level::warning, message);
    if (severity == INGOT_LOG_INFO) write_log(Level::info, message);
    if (severity == INGOT_LOG_VERBOSE && verbose) write_log(Level::verbose, message);
  });
  return options;
}

struct ProfiledEngine {
  Engine engine;
  /// The shapes that it is tuned for.
  std::vector<NamedShapes> profiles;
};

ProfiledEngine build_engine(const Settings& settings) {
  const Network network = read_network(settings);
  Options options = engine_options(settings);
  options.tuning(settings.tuning);
  choose_precision(settings, network, options);
  std::vector<NamedShapes> profiles;
  std::vector<std::string> bounds;
  std::vector<std::string> values;
  for (const ShapeProfile& profile : settings.profiles) {
    profiles.push_back(tuning_shapes(profile, network.inputs()));
    for (const auto& [name, shape] : profiles.back()) options.shape(name, shape, profiles.size() - 1);
    bounds.push_back(profile_json(profile, profiles.back(), network.inputs()));
    values.push_back(values_json(profile, settings.profiles, network.inputs()));
  }
  options.note(text(R"({{"tensorrt": {{"release": {}, "profiles": [{}], "values": [{}]}}}})", followed_release().major,
                    join(bounds), join(values)));
  const Clock::time_point start = Clock::now();
  Engine engine = Engine::build(network, options);
  inform("Engine built in {:g} sec.", milliseconds_since(start) / 1000);
  const Engine plan = settings.strip_weights && !engine.weights().empty() ? engine.without_weights() : engine;
  inform("Created engine with size: {:g} MiB", mebibytes(serialized_bytes(plan)));
  if (!settings.save_engine.empty()) without_interruption([&] { plan.save(settings.save_engine); });
  return {engine, profiles};
}

ProfiledEngine load_engine(const Settings& settings, const Options& options) {
  if (!is_engine_file(settings.load_engine)) {
    fail("{} is not an Ingot engine. One that TensorRT built must be built again, with --onnx and --saveEngine",
         quote(settings.load_engine));
  }
  const Clock::time_point start = Clock::now();
  Engine engine = Engine::load(settings.load_engine, options);
  const double seconds = milliseconds_since(start) / 1000;
  inform("Loaded engine with size: {:g} MiB", mebibytes(file_size(settings.load_engine)));
  inform("Engine deserialized in {:g} sec.", seconds);
  check_formats(settings.input_formats, engine.inputs());
  check_formats(settings.output_formats, engine.outputs());

  const std::vector<Plan> plans = read_model_description(engine.describe()).plans;
  std::vector<NamedShapes> profiles;
  for (const Plan& plan : plans) {
    // An engine for several devices has the same shapes for each.
    if (plan.target == plans.front().target) profiles.push_back(plan.shapes);
  }
  return {engine, profiles};
}

void time_deserializing(const Engine& engine, const Settings& settings) {
  constexpr int rounds = 20;
  const std::string bytes = engine.serialize();
  Options options = engine_options(settings);
  options.on_log(nullptr);
  double total = 0;
  for (int round = 0; round < rounds; ++round) {
    const Clock::time_point start = Clock::now();
    const Engine loaded = Engine::load_memory(bytes.data(), bytes.size(), options);
    total += milliseconds_since(start);
  }
  inform("Total deserialization time = {:g} milliseconds in {} iterations, average time = {:g} milliseconds.", total,
         rounds, total / rounds);
}

void refit(const Engine& engine, const Settings& settings) {
  if (!settings.refit_onnx.empty()) engine.refit_file(settings.refit_onnx);
  std::map<std::string, Tensor> weights;
  for (const Value& weight : engine.weights()) {
    if (settings.dump_refit) inform("Refittable weights: {} {}", printable(weight.name()), shape_text(weight.shape()));
    if (const Tensor value = engine.weight(weight.name())) weights[weight.name()] = value;
  }
  if (!settings.time_refit) return;
  if (weights.empty()) return warn("--timeRefit needs a refittable engine that has its weights");
  const Clock::time_point start = Clock::now();
  engine.refit(weights);
  inform("Engine refitted in {:g} ms.", milliseconds_since(start));
}

void infer(const Engine& engine, const std::vector<Tensor>& inputs, const Settings& settings) {
  const std::vector<Value> ports = engine.inputs();
  for (size_t index = 0; index < ports.size(); ++index) {
    inform("Input binding for {} with dimensions {} is created.", printable(ports[index].name()),
           dimensions_text(inputs[index].shape()));
  }
  std::vector<Tensor> outputs;
  if (settings.profile.wanted() && !settings.separate_profile_run) {
    warn("A profiling run gives no summary and no --exportTimes file; add --separateProfileRun for them");
    outputs = Context(engine).run(inputs);
  } else {
    if (engine.device() != "cuda") warn("The engine runs on the CPU, so the times labelled GPU are the CPU's");
    inform("Starting inference");
    const Trace trace = time_queries(engine, settings.device, inputs, settings.schedule);
    report_times(trace, settings);
    outputs = trace.outputs;
  }
  if (settings.output.wanted()) report_outputs(engine.outputs(), outputs, settings.output);
  if (settings.dump_raw_bindings) {
    write_raw_bindings(ports, inputs, "input");
    write_raw_bindings(engine.outputs(), outputs, "output");
  }
  if (settings.profile.wanted()) report_profile(engine, inputs, settings.schedule.iterations, settings.profile);
}

void carry_out(const Settings& settings) {
  inform("This is Ingot {}, which follows the command line of TensorRT but does not use it", version());
  inform("TensorRT version: {}", followed_release().name);
  for (const std::string& path :
       {settings.save_engine, settings.times_file, settings.output.file, settings.profile.file, settings.layers.file}) {
    if (!path.empty()) prepare_to_write(path, settings.model());
  }
  load_plugins(settings.plugins);
  if (settings.plan_version_only) {
    const Engine engine = load_engine(settings, Options().device("none")).engine;
    inform("Plan was created with Ingot version {}", printable(read_model_description(engine.describe()).release));
    return;
  }

  const auto [engine, profiles] =
      settings.load_engine.empty() ? build_engine(settings) : load_engine(settings, engine_options(settings));
  inform("Precision: {}", read_model_description(engine.describe()).precision);
  for (size_t index = 0; settings.dump_shape_profiles && index < profiles.size(); ++index) {
    inform("Profile {}: opt={}", index, shapes_text(profiles[index]));
  }
  if (settings.use_profile >= profiles.size()) {
    fail("--useProfile={}: the engine has {}", settings.use_profile, counted(profiles.size(), "profile"));
  }
  refit(engine, settings);
  if (settings.time_deserialize) return time_deserializing(engine, settings);
  if (settings.skip_inference && !settings.layers.wanted()) return;

  const std::vector<Tensor> inputs =
      make_inputs(settings, engine, profiles[settings.use_profile], settings.pairs.begin()->second.inputs);
  if (settings.layers.wanted()) report_layers(engine, inputs, settings.layer_detail, settings.layers);
  if (settings.skip_inference) return;
  infer(engine, inputs, settings);
  check_accuracy(settings, engine, profiles[settings.use_profile]);
}

bool passes(const Flags& flags) {
  try {
    carry_out(read_settings(flags));
    return true;
  } catch (const UsageError& error) {
    print("{}", help_text());
    write_log(Level::error, error.what());
  } catch (const std::bad_alloc&) {
    write_log(Level::error, "out of host memory; try smaller shapes");
  } catch (const std::exception& error) {
    write_log(Level::error, error.what());
  }
  return false;
}

int execute(const std::vector<std::string>& words) {
  // Lines then stay in order where stdout and stderr go to one file.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  open_console(INGOT_LOG_WARNING);
  const auto banner = [&](std::string_view state) {
    print("&&&& {} TensorRT.trtexec [TensorRT v{}] [b0] # {}", state, followed_release().number,
          printable(join(words, " ")));
  };
  banner("RUNNING");
  Flags flags({words.begin() + 1, words.end()});
  if (words.size() == 1 || flags.take_switch("--help -h")) {
    print("{}", help_text());
    return EXIT_SUCCESS;
  }
  const bool passed = passes(flags);
  banner(passed ? "PASSED" : "FAILED");
  return passed && std::ferror(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace ingot::cli::trtexec

int main(int count, char** words) {
  using namespace ingot::cli::trtexec;
  try {
    return count > 0 ? execute({words, words + count}) : EXIT_FAILURE;
  } catch (const std::exception& error) {
    write_log(Level::error, error.what());
    return EXIT_FAILURE;
  }
}
