#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "console.hpp"

namespace ingot::cli {

struct Diagnosis {
  struct Section {
    std::string title;
    /// Of two columns.
    std::vector<Row> rows;
  };

  /// What was found, for people and for --json.
  std::vector<Section> sections;
  nlohmann::json facts = nlohmann::json::object();
  /// Worth knowing, but nothing fails because of them.
  std::vector<std::string> notes;
  /// Each with its cure.
  std::vector<std::string> problems;
  std::string verdict;
};

/// The driver, the GPUs and every NVRTC, each tried in a child process, and then a small engine.
Diagnosis examine_machine(const Arguments& arguments);
/// The libraries that a program would get. Nothing is run.
Diagnosis examine_program(const Arguments& arguments);
/// The same for a Windows program or DLL, on any system.
Diagnosis examine_windows_program(const Arguments& arguments);
/// What happens when libraries are really opened, in order.
Diagnosis examine_loading(const Arguments& arguments);

}  // namespace ingot::cli
