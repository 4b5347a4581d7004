// Resolves a Windows program's DLLs in the loader's standard order, and runs nothing.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <deque>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>

#include "doctor/diagnosis.hpp"
#include "doctor/pe.hpp"
#include "paths.hpp"

namespace ingot::cli {
namespace {

std::string lowered(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

/// Names that the loader maps to other DLLs, so that no file has them.
bool is_api_set(const std::string& name) { return name.starts_with("api-ms-") || name.starts_with("ext-ms-"); }

/// For when there is no System32 to look in: what Windows, the Visual C++ runtime and NVIDIA's driver put there.
bool belongs_in_system32(const std::string& name) {
  std::istringstream stems(
      "advapi32 bcrypt cfgmgr32 comctl32 comdlg32 concrt crypt32 d3d dbghelp dwmapi dxgi gdi32 imm32 iphlpapi kernel32 "
      "kernelbase mfplat mscoree msvcp msvcr ntdll nvapi nvcuda nvml ole32 oleaut32 opengl32 powrprof psapi rpcrt4 "
      "secur32 setupapi shell32 shlwapi ucrtbase user32 userenv uxtheme vcomp vcruntime version. winhttp wininet winmm "
      "wintrust ws2_32");
  return std::any_of(std::istream_iterator<std::string>(stems), {},
                     [&](const std::string& stem) { return name.starts_with(stem); });
}

/// A folder on the search path. Windows ignores the case of names, whichever system this is.
struct DllFolder {
  DllFolder(const fs::path& folder, std::string why) : rule(std::move(why)) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      files.emplace(lowered(path_text(entry->path().filename())), entry->path());
    }
  }

  std::string rule;
  std::map<std::string, fs::path> files;
};

struct Dll {
  std::string name;
  const Dll* needed_by = nullptr;
  /// Empty if no file was found.
  std::string path;
  std::string found_by;
  std::set<std::string> shadows;
  /// Empty unless it can be loaded.
  std::optional<PeFile> pe;
};

class WindowsProcess {
 public:
  explicit WindowsProcess(Diagnosis& diagnosis) : diagnosis_(&diagnosis) {}

  /// The first file is the program, and a later one is a plug-in that it opens by its path.
  void add(const std::string& path) {
    const fs::path file = fs::absolute(as_path(path)).lexically_normal();
    const bool is_first = dlls_.empty();
    Dll& dll = dlls_.emplace_back(Dll{.name = path_text(file.filename()), .path = path, .pe = read_pe(path)});
    by_name_.emplace(lowered(dll.name), &dll);
    if (machine_.empty() && !dll.pe->is_managed) machine_ = dll.pe->machine;
    if (!dll.pe->is_managed && dll.pe->machine != machine_) diagnosis_->problems.push_back(mismatch(dll.path, *dll.pe));
    if (dll.pe->is_managed) {
      diagnosis_->notes.push_back(text(
          "{} is a .NET assembly, which opens native DLLs as it runs. Name one of those, with this as --host", path));
    }
    folders_.emplace(folders_.begin(), file.parent_path(), is_first ? "the program's folder" : "the plug-in's folder");
    if (is_first) add_standard_folders();
    for (size_t next = dlls_.size() - 1; next < dlls_.size(); ++next) {
      if (!dlls_[next].pe || dlls_[next].found_by == system32) continue;
      for (const PeImport& wanted : dlls_[next].pe->imports)
        check_entry_points(dlls_[next], wanted, request(wanted, dlls_[next]));
    }
  }

  void list() const {
    std::vector<Row>& rows = diagnosis_->sections.emplace_back(Diagnosis::Section{"Libraries"}).rows;
    for (const Dll& dll : dlls_) {
      if (!dll.needed_by) continue;
      rows.push_back({dll.name, !dll.path.empty()      ? text("{} (by {})", dll.path, dll.found_by)
                                : dll.found_by.empty() ? "not found"
                                                       : text("expected in {}, not checked", dll.found_by)});
      diagnosis_->facts["libraries"].push_back({{"name", dll.name},
                                                {"path", dll.path},
                                                {"found_by", dll.found_by},
                                                {"needed_by", dll.needed_by->name},
                                                {"shadows", dll.shadows}});
      for (const std::string& copy : dll.shadows)
        diagnosis_->notes.push_back(text("{} shadows another copy, {}", dll.path, copy));
    }
  }

  /// NVIDIA names its DLLs as cublas64_11.dll and cublas64_12.dll.
  void find_mixed_versions() const {
    std::map<std::string, std::vector<std::string>> versions;
    for (const auto& [name, dll] : by_name_) {
      const size_t stem = name.find("64_");
      if (stem == std::string::npos || !name.starts_with("cu") || !dll->pe) continue;
      versions[name.substr(0, stem)].push_back(dll->needed_by ? text("{} for {}", dll->path, dll->needed_by->name)
                                                              : dll->path);
    }
    for (const auto& [product, copies] : versions) {
      if (copies.size() == 1) continue;
      diagnosis_->problems.push_back(
          text("{} versions of {} would be in one process: {}. Use builds made for the same one", copies.size(),
               product, join(copies, " and ")));
    }
  }

 private:
  static constexpr std::string_view system32 = "System32";
  static constexpr size_t most_dlls = 4096;

  void add_standard_folders() {
    const char* root = std::getenv("SystemRoot");
    has_system32_ = root != nullptr;
    if (root) folders_.emplace_back(as_path(root) / system32, std::string(system32));
    if (root) folders_.emplace_back(as_path(root), "the Windows folder");
    folders_.emplace_back(fs::current_path(), "the current folder");
    const char* variable = std::getenv("PATH");
    std::istringstream path(variable ? variable : "");
    for (std::string folder; std::getline(path, folder, fs::path::preferred_separator == '/' ? ':' : ';');)
      folders_.emplace_back(as_path(folder), "PATH");
  }

  std::string mismatch(const std::string& path, const PeFile& pe) const {
    return text("{} is for {}, but the process is {}. Use a build for that", path, pe.machine, machine_);
  }

  const Dll& request(const PeImport& wanted, const Dll& requester) {
    const std::string name = lowered(wanted.library);
    if (const auto known = by_name_.find(name); known != by_name_.end()) return *known->second;
    if (dlls_.size() == most_dlls) fail("it needs more than {} libraries", most_dlls);
    Dll& dll = *(by_name_[name] = &dlls_.emplace_back(Dll{wanted.library, &requester}));
    const std::string unsuitable = is_api_set(name) ? "" : search(name, dll);
    if (!dll.path.empty()) return dll;
    if (is_api_set(name) || (!has_system32_ && belongs_in_system32(name))) {
      dll.found_by = system32;
    } else if (!unsuitable.empty()) {
      diagnosis_->problems.push_back(unsuitable);
    } else {
      (wanted.is_delayed ? diagnosis_->notes : diagnosis_->problems)
          .push_back(text("{} needs {}{}, which was not found. Put it beside the program, or its folder on PATH",
                          requester.name, dll.name, wanted.is_delayed ? " once it calls it" : ""));
    }
    return dll;
  }

  /// The loader passes over a DLL for another machine. Returns what is wrong with such a one, if it was met.
  std::string search(const std::string& name, Dll& dll) {
    std::string unsuitable;
    for (const DllFolder& folder : folders_) {
      const auto file = folder.files.find(name);
      if (file == folder.files.end()) continue;
      const std::string path = path_text(file->second);
      if (!dll.path.empty()) {
        if (std::error_code ignored; !fs::equivalent(file->second, as_path(dll.path), ignored))
          dll.shadows.insert(path);
        continue;
      }
      try {
        PeFile pe = read_pe(path);
        if (!machine_.empty() && pe.machine != machine_ && folder.rule != system32) {
          unsuitable = mismatch(path, pe);
          continue;
        }
        dll.pe = std::move(pe);
      } catch (const std::runtime_error& error) {
        diagnosis_->problems.emplace_back(error.what());
      }
      dll.path = path;
      dll.found_by = folder.rule;
    }
    return unsuitable;
  }

  /// Names a shadowed copy that has the entry point, which is the usual cause.
  static std::string cure_for(const std::string& entry_point, const Dll& dll) {
    for (const std::string& copy : dll.shadows) {
      try {
        if (!read_pe(copy).exports.contains(entry_point)) continue;
      } catch (const std::runtime_error&) {
        continue;  // A broken copy is no cure.
      }
      return text("{} has it, but the other is found first by {}. Remove or replace that one", copy, dll.found_by);
    }
    return "That DLL is older than the one that it was built with: install a later one";
  }

  void check_entry_points(const Dll& importer, const PeImport& wanted, const Dll& dll) {
    constexpr size_t most_named = 5;
    if (!dll.pe) return;
    std::vector<std::string> missing;
    for (const std::string& name : wanted.entry_points) {
      if (dll.pe->exports.contains(name)) continue;
      missing.push_back(name);
      diagnosis_->facts["missing_symbols"].push_back(
          {{"name", name}, {"version", ""}, {"needed_by", importer.name}, {"library", dll.path}});
    }
    if (missing.empty()) return;
    const std::string more = missing.size() > most_named ? text(" and {} more", missing.size() - most_named) : "";
    missing.resize(std::min(missing.size(), most_named));
    diagnosis_->problems.push_back(text("{} needs {}{}, which {} lacks. {}", importer.name, join(missing), more,
                                        dll.path, cure_for(missing[0], dll)));
  }

  Diagnosis* diagnosis_;
  std::string machine_;
  bool has_system32_ = false;
  std::vector<DllFolder> folders_;
  std::deque<Dll> dlls_;
  std::map<std::string, Dll*> by_name_;
};

}  // namespace

Diagnosis examine_windows_program(const Arguments& arguments) {
  const nlohmann::json none = nlohmann::json::array();
  Diagnosis diagnosis = {.facts = {{"program", arguments.program}, {"libraries", none}, {"missing_symbols", none}}};
  WindowsProcess process(diagnosis);
  if (!arguments.host.empty()) process.add(arguments.host);
  process.add(arguments.program);
  process.list();
  process.find_mixed_versions();
  diagnosis.verdict = diagnosis.problems.empty()
                          ? text("{} finds every DLL and entry point that could be checked.", arguments.program)
                          : text("{} has {}.", arguments.program, counted(diagnosis.problems.size(), "problem"));
  return diagnosis;
}

}  // namespace ingot::cli
