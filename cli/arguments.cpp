#include "arguments.hpp"

#include <ingot/ingot.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>

#include "commands.hpp"
#include "flag_values.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

CLI::Validator expecting(bool (*accepts)(std::string_view), const std::string& expected) {
  const auto check = [=](const std::string& word) {
    return accepts(word) ? "" : text("expected {}, but found {}", expected, quote(word));
  };
  return {check, ""};
}

/// A name may itself hold colons, as TensorFlow's "input:0" does, and may be in single quotes.
/// A comma ends an item only after its sizes, and not inside single quotes, so a name may hold one.
NamedShapes parse_shapes(const std::string& list) {
  NamedShapes shapes;
  const std::vector<std::string> pieces = CLI::detail::split(list, ',');
  std::string item;
  for (const std::string& piece : pieces) {
    item += piece;
    const size_t colon = item.rfind(':');
    const auto sizes = parse_sizes(CLI::detail::trim_copy(item.substr(colon + 1)));
    const bool is_whole = colon != std::string::npos && colon != 0 && sizes;
    const bool is_quoted = CLI::detail::trim_copy(item).starts_with('\'') && std::ranges::count(item, '\'') == 1;
    if ((!is_whole || is_quoted) && &piece != &pieces.back()) {
      item += ',';
      continue;
    }
    if (!is_whole) throw CLI::ValidationError("--shapes", text("expected NAME:1x3x224x224, but found {}", quote(item)));
    const std::string name = CLI::detail::trim_copy(item.substr(0, colon), " '");
    if (!shapes.emplace(name, *sizes).second) {
      throw CLI::ValidationError("--shapes", text("{} is given twice in one list", quote(name)));
    }
    item.clear();
  }
  return shapes;
}

std::vector<double> parse_channel_values(const char* flag, const std::string& list, bool may_be_zero) {
  std::vector<double> values;
  for (const std::string& word : CLI::detail::split(list, ',')) {
    values.push_back(parse_real(CLI::detail::trim_copy(word)).value_or(NAN));
  }
  const auto is_valid = [&](double value) { return may_be_zero ? !std::isnan(value) : value > 0; };
  if ((values.size() == 1 || values.size() == 3) && std::ranges::all_of(values, is_valid)) return values;
  throw CLI::ValidationError(flag, text("expected one {}number, or three with commas, but found {}",
                                        may_be_zero ? "" : "positive ", quote(list)));
}

std::pair<Resize, std::optional<int64_t>> parse_resize(const std::string& word) {
  const size_t colon = word.find(':');
  const std::string kind = word.substr(0, colon);
  const std::string digits = word.substr(colon + 1);
  std::optional<int64_t> number;
  if (colon != std::string::npos) number = is_number(digits) ? std::stoll(digits) : -1;
  if (word == "stretch") return {Resize::stretch, number};
  if (kind == "crop" && number.value_or(1) > 0) return {Resize::crop, number};
  if (kind == "pad" && number.value_or(0) >= 0 && number <= 255) return {Resize::pad, number};
  throw CLI::ValidationError("--resize",
                             text("expected stretch, crop, crop:SIDE, pad or pad:GREY, but found {}", quote(word)));
}

/// Declares the commands, each with the flags that mean something to it.
class Grammar {
 public:
  Grammar(CLI::App& program, Arguments& arguments) : program_(program), arguments_(arguments) {
    add_build();
    add_refit();
    add_run();
    add_bench();
    add_verify();
    add_inspect();
    add_doctor();
  }

 private:
  void add_build() {
    CLI::App& command = add_command("build", build, "Make an engine file, tuned for this machine or for --target");
    command.add_option("-o,--output", arguments_.output, "The engine file to write")->type_name("ENGINE")->required();
    add_targets(command);
    command.add_flag("--refittable{}", arguments_.refittable,
                     "Let the weights be replaced later: the usual ones, or those whose names match =PATTERN");
    add_without_weights(command);
    add_inputs(command, "A sample input: to find what overflows FP16, or if its elements decide axes or a rank");
    add_common(command, true);
    command.preparse_callback([&accuracy = arguments_.accuracy](size_t /*left*/) { accuracy.samples_inputs = true; });
    command.footer(
        "Examples:\n"
        "  ingot build model.onnx -o model.engine --precision fp16\n"
        "  ingot build model.onnx -o model.engine --precision int8 --calibration samples.npz --max-error 0.05\n"
        "  ingot build model.onnx -o model.engine --shapes images:1x3x224x224 --shapes images:64x3x224x224\n"
        "  ingot build model.onnx -o model.engine --target sm_86 sm_90      (needs no GPU)");
  }

  void add_refit() {
    CLI::App& command = add_bare_command("refit", refit, "Give a refittable engine file other weights, with no build");
    command.add_option("ENGINE", arguments_.model, "An engine file that was built with --refittable")
        ->type_name("")
        ->required();
    command.add_option("-o,--output", arguments_.output, "The engine file to write")->type_name("ENGINE")->required();
    add_weights(command);
    add_without_weights(command);
    add_verbosity(command);
    command.footer(
        "Examples:\n"
        "  ingot refit model.engine --weights tuned.safetensors -o tuned.engine\n"
        "  ingot refit model.engine --without-weights -o small.engine");
  }

  void add_run() {
    CLI::App& command = add_command("run", run, "Run a model on arrays or pictures, and summarise its outputs");
    add_inputs(command, "A .npy, .npz, .pb, JPEG or PNG file, or a folder of pictures. Unnamed ones go in order");
    command.add_option("-o,--output", arguments_.output, "Write DIR/output_0.npy, output_1.npy, ...")->type_name("DIR");
    command.add_option("--format", arguments_.format, "The format of those files (default: npy)")
        ->type_name("npy|pb")
        ->check(CLI::IsMember({"npy", "pb"}).description(""));
    add_common(command, false);
    command.footer(
        "Examples:\n"
        "  ingot run model.engine --input photo.npy --output results\n"
        "  ingot run resnet.onnx --input cat.jpg --resize crop:256 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n"
        "  ingot run model.onnx --input input_ids=ids.npy --input attention_mask=mask.npy");
  }

  void add_bench() {
    CLI::App& command = add_command("bench", bench, "Time a model, with its inputs already on the device");
    add_inputs(command, "An input to time with. Others are random floats, or integer ones");
    command.add_option("--repeats", arguments_.repeats, "How many runs to time (default: about a second's worth)")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    command.add_flag("--profile", arguments_.profile, "List each kernel with its layers, time, TFLOP/s and GB/s");
    command.add_option("--report", arguments_.report, "Write the profile as one HTML page")->type_name("FILE.html");
    command
        .add_option_function<std::string>(
            "--generate", [this](const std::string& word) { arguments_.generation = parse_generation(word); },
            "Time a language model: prompts of PROMPT tokens, then NEW tokens for each")
        ->type_name("PROMPT:NEW[xBATCH]")
        ->check(expecting([](std::string_view word) { return parse_generation(word).has_value(); },
                          "PROMPT:NEW or PROMPT:NEWxBATCH, as 1024:128x8, with NEW at least 2"))
        ->excludes("--profile", "--report", "--input");
    add_json(command);
    add_common(command, false);
    command.footer(
        "Examples:\n"
        "  ingot bench model.engine --shapes images:8x3x224x224 --profile\n"
        "  ingot bench model.onnx --precision fp16 --json\n"
        "  ingot bench decoder.onnx --weights int4 --generate 1024:128");
  }

  void add_verify() {
    CLI::App& command = add_command("verify", verify, "Measure how far a model's outputs are from the FP32 reference");
    command.add_option("--source", arguments_.source, "The ONNX model that an engine was built from")
        ->type_name("ONNX");
    add_inputs(command, "An input to compare on. Others are random floats, or integer ones");
    command
        .add_option("--tolerance", arguments_.tolerance,
                    "The most relative L2 error (default: 1e-4; fp16 and tf32: 5e-3; bf16: 4e-2; int8 and fp8: 0.14)")
        ->type_name("E")
        ->check(CLI::NonNegativeNumber.description(""));
    add_common(command, false);
    command.footer(
        "If an output is past the tolerance, it names the layers where the error starts, and exits with 1.\n\n"
        "Examples:\n"
        "  ingot verify model.onnx --precision fp16 --input sample.npz\n"
        "  ingot verify model.engine --source model.onnx");
  }

  void add_inspect() {
    CLI::App& command = add_command("inspect", inspect, "Show inputs, outputs, operators, plans and every problem");
    add_json(command);
    add_targets(command);
    add_inputs(command, "A sample input. Needed only if its elements decide axes or a rank");
    add_common(command, true);
    command.footer("With --verbose it lists each plan's kernels. It exits with 1 if it finds a problem.");
  }

  void add_doctor() {
    CLI::App& command = add_bare_command("doctor", doctor, "Check this machine's GPU stack, or a program's libraries");
    CLI::Option* program =
        command.add_option("PROGRAM", arguments_.program, "A Linux or Windows program or library. It is read, not run")
            ->type_name("");
    command.add_option("--host", arguments_.host, "Resolve PROGRAM as a plug-in that this program opens")
        ->type_name("EXE")
        ->needs(program);
    command.add_option("--load", arguments_.libraries, "Really open these libraries, in order, in a child process")
        ->type_name("LIB")
        ->excludes(program);
    command.add_option("--timeout", arguments_.timeout_seconds, "When a child process counts as hung (default: 60)")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.1, 3600.0).description(""));
    add_json(command);
    add_verbosity(command);
    command.footer(
        "It ends with a verdict, and exits with 1 if it finds a problem.\n\n"
        "Examples:\n"
        "  ingot doctor\n"
        "  ingot doctor ./libmy_plugin.so --host /usr/bin/dotnet\n"
        "  ingot doctor --load libcudnn.so.8 libcudnn_cnn_infer.so.8");
  }

  CLI::App& add_bare_command(const char* name, ExitStatus (*function)(const Arguments&), const char* summary) {
    CLI::App& command = *program_.add_subcommand(name, summary)->group("Commands");
    command.callback([&arguments = arguments_, function] { arguments.command = function; });
    return command;
  }

  CLI::App& add_command(const char* name, ExitStatus (*function)(const Arguments&), const char* summary) {
    CLI::App& command = add_bare_command(name, function, summary);
    command.add_option("MODEL", arguments_.model, "An ONNX model or an engine file")->type_name("")->required();
    return command;
  }

  void add_inputs(CLI::App& command, const char* help) {
    command.add_option("-i,--input", arguments_.inputs, help)->type_name("[NAME=]FILE");
  }

  void add_weights(CLI::App& command) {
    command
        .add_option("--weights", arguments_.weights,
                    "Refit the engine from an ONNX or safetensors file; repeat for more")
        ->type_name("FILE")
        ->allow_extra_args(false);
  }

  void add_weights_or_format(CLI::App& command) {
    const auto take = [this](const std::vector<std::string>& words) {
      for (const std::string& word : words) {
        if (word == "int4" || word == "int8" || word == "fp8") {
          arguments_.accuracy.weights = word;
        } else if (word.find_first_of("./\\") == std::string::npos && !CLI::ExistingPath(word).empty()) {
          throw CLI::ValidationError("--weights", "expected int4, int8, fp8 or a file, but found " + quote(word));
        } else {
          arguments_.weights.push_back(word);
        }
      }
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--weights", take, "Quantise the weights of matrix products, or refit from an ONNX or safetensors file")
        ->type_name("int4|int8|fp8|FILE")
        ->allow_extra_args(false);
  }

  void add_without_weights(CLI::App& command) {
    command.add_flag("--without-weights", arguments_.without_weights, "Leave the refittable weights out of the file");
  }

  void add_json(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print one JSON object"); }

  void add_targets(CLI::App& command) {
    command.add_option("--target", arguments_.targets, "Plan for these GPU architectures or devices instead")
        ->type_name("sm_86|cpu")
        ->delimiter(',')
        ->check(expecting(is_target, "an architecture such as sm_86, or a device such as cpu"));
  }

  void add_shapes(CLI::App& command, bool repeatable) {
    const auto store = [&shapes = arguments_.shapes, repeatable](const std::vector<std::string>& lists) {
      if (!repeatable && lists.size() > 1) {
        throw CLI::ValidationError("--shapes", "this command takes one; join several inputs with commas");
      }
      for (const std::string& list : lists) shapes.push_back(parse_shapes(list));
    };
    const char* help = repeatable ? "Tune a plan for these input shapes; repeat for more plans. Other shapes still run"
                                  : "The shapes of inputs that come from no file";
    command.add_option_function<std::vector<std::string>>("--shapes", store, help)
        ->type_name("NAME:1x3x224x224[,...]")
        ->allow_extra_args(false);
  }

  void add_common(CLI::App& command, bool several_plans) {
    add_shapes(command, several_plans);
    command
        .add_option("--device", arguments_.device, "auto (the default: a GPU if one works), cuda[:N], cpu, reference")
        ->type_name("DEVICE")
        ->check(expecting(is_device, "auto, cuda, cuda:N, cpu or reference"));
    const auto is_precision = [](std::string_view word) { return word == "tf32" || is_layer_precision(word); };
    command
        .add_option("--precision", arguments_.precision, "Default: the model's types. Inputs and outputs keep theirs")
        ->type_name("fp32|tf32|fp16|bf16|int8|fp8")
        ->check(expecting(is_precision, "fp32, tf32, fp16, bf16, int8 or fp8"));
    add_accuracy(command);
    add_pictures(command);
    command.add_option("--threads", arguments_.threads, "CPU threads (default: one for each usable core)")
        ->type_name("N")
        ->check(CLI::Range(0, 1024).description(""));
    command.add_option("--plugin", arguments_.plugins, "Load a library of custom operators; repeat for more")
        ->type_name("LIB")
        ->allow_extra_args(false);
    add_weights_or_format(command);
    command.add_flag("--no-replan", arguments_.no_replan, "Refuse an engine file that has no plan for this device");
    command.add_option("--tune", arguments_.tuning, "How many candidate GPU kernels to time; the default is quick")
        ->type_name("none|quick|full")
        ->check(CLI::IsMember({"none", "quick", "full"}).description(""));
    add_debugging(command);
    add_verbosity(command);
  }

  void add_debugging(CLI::App& command) {
    const std::string group = "Looking inside";
    command
        .add_option("--dump", arguments_.dump_folder,
                    "Write the graph after each stage, and each kernel's CUDA and PTX")
        ->type_name("DIR")
        ->group(group);
    command
        .add_option("--max-rewrites", arguments_.max_rewrites, "Stop optimising after N rewrites, and name the last")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber.description(""))
        ->group(group);
    command
        .add_option("--tactic", arguments_.tactics,
                    "Use GPU kernels whose names match, such as 'mma*', where there are any")
        ->type_name("PATTERN")
        ->group(group);
  }

  void add_accuracy(CLI::App& command) {
    AccuracyArguments& accuracy = arguments_.accuracy;
    const auto in_group = [](CLI::Option* option, const char* type) {
      return option->type_name(type)->group("Accuracy")->allow_extra_args(false);
    };
    const auto add_settings = [&](const char* flag, const char* type, const char* help, auto store) {
      const auto store_all = [store](const std::vector<std::string>& words) {
        for (const std::string& word : words) std::apply(store, split_setting(word));
      };
      return in_group(command.add_option_function<std::vector<std::string>>(flag, store_all, help), type);
    };
    in_group(command.add_option("--calibration", accuracy.calibration,
                                "Typical inputs: pictures, or arrays stacked along the first axis"),
             "DIR_OR_NPZ");
    in_group(
        command.add_option("--calibration-method", accuracy.method, "entropy (the default), minmax, percentile[:P]"),
        "METHOD")
        ->check(expecting(is_method, "entropy, minmax, percentile or percentile:P with P from 50 to 100"));
    in_group(command.add_option("--calibration-cache", accuracy.cache,
                                "Ranges in TensorRT's format: written when calibrating, and otherwise read"),
             "FILE");
    add_settings("--range", "TENSOR=MAX", "A tensor's largest magnitude; the name * is for all that have none",
                 [&](const std::string& name, const std::string& range) {
                   accuracy.ranges.emplace_back(name, parse_magnitude(range).value_or(0));
                 })
        ->check(expecting([](std::string_view word) { return parse_magnitude(split_setting(word).second).has_value(); },
                          "TENSOR=MAX with a number that is not negative"));
    add_settings(
        "--pin", "PATTERN=PRECISION", "Build the nodes whose names match, as '/head/*', at another precision",
        [&](const std::string& pattern, const std::string& name) { accuracy.pins.emplace_back(pattern, name); })
        ->check(expecting([](std::string_view word) { return is_layer_precision(split_setting(word).second); },
                          "PATTERN=PRECISION with fp32, fp16, bf16, int8 or fp8"));
    in_group(command.add_option("--max-error", accuracy.max_error,
                                "Raise enough layers to keep each output's relative L2 error on the samples within E"),
             "E")
        ->check(expecting([](std::string_view word) { return parse_magnitude(word) > 0; }, "a positive number"));
  }

  void add_pictures(CLI::App& command) {
    PictureArguments& pictures = arguments_.pictures;
    const auto add = [&](const char* flag, const char* type, const char* help,
                         const std::function<void(const std::string&)>& store) {
      return command.add_option_function<std::string>(flag, store, help)->type_name(type)->group("Pictures");
    };
    add("--resize", "stretch|crop[:SIDE]|pad[:GREY]", "How a picture gets the input's size (default: stretch)",
        [&](const std::string& word) { pictures.resize = parse_resize(word); });
    add("--interpolation", "bilinear|bicubic", "As Pillow's (default: bilinear)", [&](const std::string& word) {
      pictures.interpolation = word == "bicubic" ? Interpolation::bicubic : Interpolation::bilinear;
    })->check(CLI::IsMember({"bilinear", "bicubic"}).description(""));
    add("--channels", "rgb|bgr", "Their order in the input (default: rgb)", [&](const std::string& word) {
      pictures.is_bgr = word == "bgr";
    })->check(CLI::IsMember({"rgb", "bgr"}).description(""));
    add("--divisor", "D", "A byte becomes (byte / D - mean) / std (default: 255)", [&](const std::string& word) {
      pictures.divisor = parse_magnitude(word);
    })->check(expecting([](std::string_view word) { return parse_magnitude(word) > 0; }, "a positive number"));
    add("--mean", "M[,M,M]", "In the order of the input's channels (default: 0)",
        [&](const std::string& list) { pictures.mean = parse_channel_values("--mean", list, true); });
    add("--std", "S[,S,S]", "Likewise (default: 1)",
        [&](const std::string& list) { pictures.deviation = parse_channel_values("--std", list, false); });
  }

  void add_verbosity(CLI::App& command) {
    CLI::Option* verbose = command.add_flag("-v,--verbose", arguments_.verbose, "Log more");
    command.add_flag("-q,--quiet", arguments_.quiet, "Log only warnings and errors")->excludes(verbose);
  }

  CLI::App& program_;
  Arguments& arguments_;
};

/// A flag that takes several values takes a model that follows it too.
std::string misplaced_model_hint(const CLI::App& command) {
  const CLI::Option* model = command.get_option_no_throw("MODEL");
  if (model == nullptr || model->count() > 0) return "";
  for (const char* flag : {"--input", "--target"}) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    if (option != nullptr && option->count() > 1)
      return text("; put MODEL before {}, which takes several values", flag);
  }
  return "";
}

std::string usage_error(const CLI::App* program, const CLI::Error& error) {
  const auto commands = program->get_subcommands();
  if (!commands.empty()) {
    const CLI::App& command = *commands.front();
    return text("error: {}{}\nSee: ingot {} --help\n", error.what(), misplaced_model_hint(command), command.get_name());
  }
  const std::vector<std::string> unknown = program->remaining();
  const std::string problem = unknown.empty() ? "no command was given" : quote(unknown.front()) + " is not a command";
  return text("error: {}\n\n{}", problem, program->help());
}

}  // namespace

std::variant<Arguments, ExitStatus> parse_arguments(int count, const char* const* words) {
  CLI::App program("Ingot turns an ONNX model into an engine tuned for a GPU or CPU, and runs it.", "ingot");
  program.set_version_flag("--version", text("ingot {}", ingot_version()));
  program.require_subcommand(1);
  program.failure_message(usage_error);
  program.get_formatter()->column_width(36);
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");

  Arguments arguments;
  const Grammar grammar(program, arguments);
  program.footer(
      "Each command has its own --help. Results go to stdout, and logs to stderr.\n"
      "Exit status: 0 on success, 1 on failure, 2 on bad usage.\n"
      "INGOT_CACHE_DIR moves the cache of tuned kernels. INGOT_NVRTC names the NVRTC library to use.");
  try {
    program.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? ExitStatus::success : ExitStatus::bad_usage;
  }
  return arguments;
}

}  // namespace ingot::cli
