#include "doctor/child.hpp"
#include "doctor/diagnosis.hpp"

namespace ingot::cli {

Diagnosis examine_loading(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.libraries;
  const ChildOutcome outcome = run_in_child(arguments.timeout_seconds, [&](const Send& send) {
    for (const std::string& name : names) send(open_library(name));
  });

  Diagnosis diagnosis = {.sections = {{"Opened"}}, .facts = {{"libraries", nlohmann::json::array()}}};
  const size_t opened = outcome.messages.size();
  for (size_t index = 0; index < opened; ++index) {
    diagnosis.sections[0].rows.push_back({names[index], outcome.messages[index]});
    diagnosis.facts["libraries"].push_back({{"name", names[index]}, {"path", outcome.messages[index]}});
  }
  if (opened == names.size()) {
    diagnosis.verdict = "every library opens.";
    return diagnosis;
  }
  const std::string& culprit = names[opened];
  diagnosis.problems.push_back(
      outcome.death.empty() ? text("{} does not open: {}. `ingot doctor FILE` shows where its libraries come from",
                                   culprit, outcome.error)
                            : text("{} {} while it was being opened. {}", culprit, outcome.death,
                                   opened > 0 ? "Try it alone, to tell a clash from a broken file"
                                              : "Install it again, or another version"));
  diagnosis.verdict = text("opening stops at {}.", culprit);
  return diagnosis;
}

}  // namespace ingot::cli
