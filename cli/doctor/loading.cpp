#include <dlfcn.h>
#include <link.h>

#include "doctor/child.hpp"
#include "doctor/diagnosis.hpp"
#include "files.hpp"

namespace ingot::cli {
namespace {

/// Returns the file that was opened.
std::string open_library(const std::string& name) {
  // The loader would not look for a bare name in the current folder, but someone who types one means it to.
  const std::string file = name.find('/') == std::string::npos && exists(name) ? "./" + name : name;
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  link_map* map = nullptr;
  if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) fail("{}", dlerror());
  return map->l_name;
}

}  // namespace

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
