#include "commands.hpp"
#include "doctor/diagnosis.hpp"
#include "doctor/pe.hpp"

namespace ingot::cli {
namespace {

void print_list(std::string_view title, const std::vector<std::string>& items) {
  if (items.empty()) return;
  print("{}", title);
  for (const std::string& item : items) print("  {}", printable(item));
  print("");
}

void print_diagnosis(const Diagnosis& diagnosis) {
  for (const Diagnosis::Section& section : diagnosis.sections) {
    print("{}", printable(section.title));
    print_table("<<", section.rows.empty() ? std::vector<Row>{{"none"}} : section.rows);
    print("");
  }
  print_list("Notes", diagnosis.notes);
  print_list("Problems", diagnosis.problems);
  print("Verdict: {}", printable(diagnosis.verdict));
}

Diagnosis examine_file(const Arguments& arguments) {
#ifndef _WIN32
  if (!is_pe_file(arguments.program)) return examine_program(arguments);
#endif
  return examine_windows_program(arguments);
}

}  // namespace

ExitStatus doctor(const Arguments& arguments) {
  const Diagnosis diagnosis = !arguments.program.empty()     ? examine_file(arguments)
                              : !arguments.libraries.empty() ? examine_loading(arguments)
                                                             : examine_machine(arguments);
  if (arguments.json) {
    nlohmann::json json = diagnosis.facts;
    json.update({{"notes", diagnosis.notes}, {"problems", diagnosis.problems}, {"verdict", diagnosis.verdict}});
    print_line(json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  } else {
    print_diagnosis(diagnosis);
  }
  return diagnosis.problems.empty() ? ExitStatus::success : ExitStatus::failure;
}

}  // namespace ingot::cli
