#include <algorithm>
#include <cmath>
#include <ingot/ingot.hpp>

#include "doctor/child.hpp"
#include "doctor/diagnosis.hpp"

namespace ingot::cli {
namespace {

using Json = nlohmann::json;

#ifdef _WIN32
constexpr const char* driver_name = "nvcuda.dll";
#else
constexpr const char* driver_name = "libcuda.so.1";
#endif

std::string version_text(int version) { return text("{}.{}", version / 1000, version % 1000 / 10); }

/// A message of several lines, such as a compiler's log, on one.
std::string flattened(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  return message;
}

/// Builds a product with an epilogue in FP16, runs it, and holds the result against the reference device's.
void try_small_engine(const std::string& device) {
  constexpr int64_t size = 64;
  Tensor values(INGOT_FLOAT32, {size, size});
  for (size_t index = 0; index < values.count(); ++index) values.data<float>()[index] = std::sin(index * 0.7F) / 4;
  Network network;
  const Value product =
      network.add("MatMul", {network.add_input("x", INGOT_FLOAT32, {size, size}), network.add_constant(values)});
  network.add_output("y", network.add("Sigmoid", {product}));
  const auto run_on = [&](const std::string& name) {
    Context context(Engine::build(network, Options().device(name).precision("fp16")));
    return context.run({values}).at(0).values<float>();
  };
  const auto close = [](float found, float expected) { return std::abs(found - expected) < 1e-2; };
  if (!std::ranges::equal(run_on(device), run_on("reference"), close)) {
    fail("it ran, but its results are wrong. Please report this, with the output of `ingot doctor --json`");
  }
}

class Examination {
 public:
  explicit Examination(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  Diagnosis run() && {
    examine_driver();
    examine_nvrtcs();
    add_section("A small engine");
    const bool cpu_works = examine_engine("cpu");
    std::vector<std::string> working;
    for (size_t ordinal = 0; ordinal < gpus_.size() && can_compile_; ++ordinal) {
      if (examine_engine(text("cuda:{}", ordinal))) working.push_back(gpus_[ordinal]["name"]);
    }
    diagnosis_.verdict = !working.empty() ? text("Ingot builds and runs engines on {}.", join(working))
                         : !cpu_works     ? "Ingot does not work on this machine."
                         : !gpus_.empty() && !can_compile_
                             ? "Ingot works on the CPU. On the GPU it can only run engines that were built elsewhere."
                             : "Ingot works on the CPU only.";
    return std::move(diagnosis_);
  }

 private:
  void add_section(const std::string& title) { diagnosis_.sections.push_back({title}); }
  void add_row(Row row) { diagnosis_.sections.back().rows.push_back(std::move(row)); }

  /// Calls one of the functions ingot_system_*, in a child.
  template <typename... Parameters>
  ChildOutcome ask(auto function, Parameters... parameters) const {
    return run_in_child(timeout_seconds_,
                        [&](const Send& send) { send(detail::make_string(function, parameters...)); });
  }

  void examine_driver() {
    add_section("Driver");
    const ChildOutcome outcome = ask(ingot_system_describe_driver);
    Json& driver = diagnosis_.facts["driver"];
    if (outcome.messages.empty()) {
      diagnosis_.problems.push_back(outcome.death.empty()
                                        ? outcome.error
                                        : text("the NVIDIA driver, {}, {}. Restart the machine, or install it again",
                                               driver_name, outcome.death));
      return;
    }
    driver = Json::parse(outcome.messages.front());
    driver_version_ = driver["version"];
    gpus_ = driver["gpus"];
    add_row({driver["path"], "takes CUDA " + version_text(driver_version_)});
    for (const std::string reason : driver["passed_over"]) diagnosis_.notes.push_back("passed over: " + reason);
    add_section("GPUs");
    for (size_t ordinal = 0; ordinal < gpus_.size(); ++ordinal) {
      const Json& gpu = gpus_[ordinal];
      add_row({text("cuda:{}", ordinal), text("{}, {}", gpu.value("name", ""), gpu.value("target", ""))});
    }
    if (gpus_.empty()) diagnosis_.problems.emplace_back("the driver sees no GPU: check CUDA_VISIBLE_DEVICES");
  }

  Json examine_nvrtc(const std::string& name, const std::string& target) const {
    const ChildOutcome outcome = ask(ingot_system_describe_nvrtc, name.c_str(), target.c_str(), driver_version_);
    if (!outcome.messages.empty()) return Json::parse(outcome.messages.front());
    return {{"path", name}, {"problem", outcome.error + outcome.death}, {"fatal", !outcome.death.empty()}};
  }

  void examine_nvrtcs() {
    // With no GPU there is nothing to fit, so ask for what every NVRTC knows.
    const std::string target = gpus_.empty() ? "sm_75" : gpus_[0]["target"];
    add_section("NVRTC");
    Json& found = diagnosis_.facts["nvrtc"] = Json::array();
    std::string cure = "install another";
    bool exact = false;
    const Json candidates = Json::parse(detail::make_string(ingot_system_list_nvrtc));
    for (const std::string name : candidates["names"]) {
      const Json nvrtc = examine_nvrtc(name, target);
      cure = nvrtc.value("cure", cure);
      const std::string path = nvrtc["path"];
      if (path.empty() || is_known(nvrtc, found)) continue;
      found.push_back(nvrtc);
      const std::string problem = flattened(nvrtc["problem"]);
      add_row({path, problem.empty() ? text("version {}, compiles for {}", version_text(nvrtc["version"]),
                                            nvrtc.value("target", ""))
                                     : "of no use: " + problem});
      // A build stops looking at the first that knows the GPU, and so never opens the later ones.
      if (nvrtc.value("fatal", false) && !exact) {
        diagnosis_.problems.push_back(
            text("{} {}, as a build would. Remove it, or name another in INGOT_NVRTC", path, problem));
      }
      can_compile_ |= problem.empty();
      exact |= nvrtc.value("target", "") == target;
    }
    if (!can_compile_) {
      (gpus_.empty() ? diagnosis_.notes : diagnosis_.problems)
          .push_back("building for a GPU needs an NVRTC that works: " + cure);
    } else if (!exact) {
      diagnosis_.notes.push_back(text("no NVRTC here knows {}, so engines may be slower: {}", target, cure));
    }
  }

  /// The loader's search for a bare name often ends at a file that was already tried.
  static bool is_known(const Json& nvrtc, const Json& found) {
    return std::ranges::any_of(found, [&](const Json& other) {
      const bool is_bare = !nvrtc.value("path", "").starts_with('/');
      return other["path"] == nvrtc["path"] || (is_bare && other["problem"] == nvrtc["problem"]);
    });
  }

  bool examine_engine(const std::string& device) {
    const ChildOutcome outcome = run_in_child(timeout_seconds_, [&](const Send&) { try_small_engine(device); });
    const std::string problem = flattened(outcome.death.empty() ? outcome.error : "it " + outcome.death);
    diagnosis_.facts["engines"].push_back({{"device", device}, {"problem", problem}});
    add_row({device, problem.empty() ? "built, ran and gave the right results" : "failed"});
    if (!problem.empty()) diagnosis_.problems.push_back(text("a small engine failed on {}: {}", device, problem));
    return problem.empty();
  }

  double timeout_seconds_;
  Diagnosis diagnosis_;
  int driver_version_ = 0;
  Json gpus_ = Json::array();
  bool can_compile_ = false;
};

}  // namespace

Diagnosis examine_machine(const Arguments& arguments) { return Examination(arguments.timeout_seconds).run(); }

}  // namespace ingot::cli
