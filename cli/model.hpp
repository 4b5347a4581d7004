#pragma once

#include "inputs.hpp"

namespace ingot::cli {

/// Whether the file is an engine rather than an ONNX model. Refuses a pipe, which looking would drain.
bool holds_engine(const std::string& path);

/// Refits the engine from each of --weights, and returns it.
Engine refitted(const Engine& engine, const Arguments& arguments);

/// MODEL, which is an ONNX file or an engine file, together with the inputs given for it.
class Model {
 public:
  /// Reads the input files, and only looks at what kind of file MODEL is.
  explicit Model(Arguments arguments);

  bool is_engine_file() const { return is_engine_file_; }

  /// Of an ONNX file. If this throws, `network()` still knows what was found.
  void parse();
  const Network& network() const { return network_; }

  /// Loads an engine file, or builds an engine from an ONNX file. With `every_input`, one that is not given is an
  /// error.
  Engine open(bool every_input = false);
  /// As `open`, but what the inputs decide may be left to the engine's runs.
  Engine build();
  /// Plans an engine file afresh.
  Engine rebuild();

  /// After either: by input, its array, or no tensor if none was given.
  const std::vector<Tensor>& inputs() const { return inputs_; }

  /// Each picture of a folder makes a run of its own. With no folder there is one run.
  size_t run_count() const;
  /// The name of that run's picture in its folder, or nothing if there is no folder.
  std::string run_name(size_t run) const;
  /// Makes `inputs()` those of that run.
  void select_run(size_t run);

  /// The device and the logging that the arguments ask for.
  Options options() const;

 private:
  Network empty_network() const;
  void read_pictures(size_t run);
  void match(const std::vector<Value>& ports, bool every_input);
  Options options_with_shapes(const std::vector<Value>& ports) const;
  /// Calls `make` with all the options, then writes the calibration cache if one is wanted.
  Engine build_with(const std::vector<Value>& ports, const std::function<Engine(const Options&)>& make) const;
  void add_samples(Options& options, const std::vector<std::string>& paths, const std::vector<Value>& ports) const;

  Arguments arguments_;
  bool is_engine_file_;
  std::vector<GivenArray> arrays_;
  Network network_;
  bool parsed_ = false;
  bool allows_late_planning_ = false;
  std::vector<Value> ports_;
  std::vector<Tensor> inputs_;
  size_t selected_run_ = 0;
};

}  // namespace ingot::cli
