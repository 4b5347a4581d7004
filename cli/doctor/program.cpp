#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "doctor/diagnosis.hpp"
#include "doctor/loader.hpp"

namespace ingot::cli {
namespace {

/// The symbols that some files define.
class Definitions {
 public:
  void add(const ElfFile& elf) {
    for (const ElfSymbol& symbol : elf.defined) versions_.emplace(symbol.name, symbol.version);
  }

  bool has(const ElfSymbol& wanted) const {
    const auto [begin, end] = versions_.equal_range(wanted.name);
    return std::any_of(begin, end, [&](const auto& found) {
      return wanted.version.empty() || found.second.empty() || found.second == wanted.version;
    });
  }

 private:
  std::unordered_multimap<std::string, std::string> versions_;
};

bool is_loaded(const Module& module) { return !module.path.empty() && module.error.empty(); }

std::string folder_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

/// The product and the major version of one of NVIDIA's libraries, as {"cuDNN", "8"}; empty for other libraries.
std::pair<std::string, std::string> product_of(const Module& module) {
  constexpr std::pair<std::string_view, std::string_view> products[] = {{"libcudart", "the CUDA runtime"},
                                                                        {"libcublas", "cuBLAS"},
                                                                        {"libcudnn", "cuDNN"},
                                                                        {"libnvinfer", "TensorRT"},
                                                                        {"libnvonnxparser", "TensorRT"},
                                                                        {"libnvparsers", "TensorRT"},
                                                                        {"libnvrtc", "NVRTC"},
                                                                        {"libcufft", "cuFFT"},
                                                                        {"libcurand", "cuRAND"},
                                                                        {"libcusolver", "cuSOLVER"},
                                                                        {"libcusparse.", "cuSPARSE"},
                                                                        {"libnccl", "NCCL"}};
  const std::string& soname = module.elf.soname;
  const size_t suffix = soname.find(".so.");
  for (const auto& [prefix, product] : products) {
    if (suffix == std::string::npos || !soname.starts_with(prefix)) continue;
    const std::string version = soname.substr(suffix + 4);
    return {std::string(product), version.substr(0, version.find('.'))};
  }
  return {};
}

void list_modules(const std::deque<Module>& modules, Diagnosis& diagnosis) {
  std::vector<Row>& rows = diagnosis.sections.emplace_back(Diagnosis::Section{"Libraries"}).rows;
  nlohmann::json& list = diagnosis.facts["libraries"] = nlohmann::json::array();
  for (const Module& module : modules) {
    if (!module.needed_by) continue;
    rows.push_back({module.name, module.path.empty() ? "not found" : text("{} (by {})", module.path, module.found_by)});
    list.push_back({{"name", module.name},
                    {"path", module.path},
                    {"found_by", module.found_by},
                    {"needed_by", module.needed_by->name},
                    {"shadows", module.shadows}});
    if (module.path.empty()) {
      diagnosis.problems.push_back(
          text("{} needs {}, which was not found. Install it, or put its folder on LD_LIBRARY_PATH",
               module.needed_by->name, module.name));
      continue;
    }
    if (!module.error.empty()) diagnosis.problems.push_back(module.error);
    for (const std::string& copy : module.shadows) {
      diagnosis.notes.push_back(text("{} shadows another copy, {}", real_path(module.path), copy));
    }
  }
}

/// Names a shadowed copy that has the symbol, which is the usual cause.
std::string cure_for(const ElfSymbol& symbol, const std::deque<Module>& modules) {
  for (const Module& module : modules) {
    for (const std::string& copy : module.shadows) {
      Definitions definitions;
      try {
        definitions.add(read_elf(copy));
      } catch (const std::runtime_error&) {
        continue;  // A broken copy is no cure.
      }
      if (!definitions.has(symbol)) continue;
      return text("{} has it, but is shadowed by {}, which is found first by {}. Remove that file, or put {} before it",
                  copy, real_path(module.path), module.found_by, folder_of(copy));
    }
  }
  const bool lacks_host = modules.front().elf.interpreter.empty();
  return text("One of its libraries is older than the one that it was built with: install a later one{}",
              lacks_host ? ". If the program that opens it provides the symbol, name that with --host" : "");
}

void find_missing_symbols(const std::deque<Module>& modules, Diagnosis& diagnosis) {
  constexpr size_t most_named = 5;
  nlohmann::json& list = diagnosis.facts["missing_symbols"] = nlohmann::json::array();
  Definitions definitions;
  std::set<std::string> lost;
  for (const Module& module : modules) {
    definitions.add(module.elf);
    if (!is_loaded(module)) lost.insert(module.name);
  }
  for (const Module& module : modules) {
    // The symbols of a library that is missing as a whole would only bury that problem.
    if (std::ranges::any_of(module.elf.needed, [&](const std::string& name) { return lost.contains(name); })) continue;
    std::vector<std::string> names;
    const ElfSymbol* first = nullptr;
    for (const ElfSymbol& symbol : module.elf.undefined) {
      if (definitions.has(symbol)) continue;
      if (!first) first = &symbol;
      names.push_back(symbol.version.empty() ? symbol.name : text("{}@{}", symbol.name, symbol.version));
      list.push_back({{"name", symbol.name}, {"version", symbol.version}, {"needed_by", module.name}});
    }
    if (!first) continue;
    const std::string more = names.size() > most_named ? text(" and {} more", names.size() - most_named) : "";
    names.resize(std::min(names.size(), most_named));
    diagnosis.problems.push_back(text("{} needs {}{}, which no loaded library defines. {}", module.name, join(names),
                                      more, cure_for(*first, modules)));
  }
}

void find_mixed_versions(const std::deque<Module>& modules, Diagnosis& diagnosis) {
  std::map<std::string, std::map<std::string, const Module*>> products;
  for (const Module& module : modules) {
    if (const auto [product, version] = product_of(module); !product.empty())
      products[product].emplace(version, &module);
  }
  for (const auto& [product, versions] : products) {
    if (versions.size() == 1) continue;
    std::vector<std::string> copies;
    for (const auto& [version, module] : versions) {
      copies.push_back(module->needed_by ? text("{} for {}", module->path, module->needed_by->name) : module->path);
    }
    diagnosis.problems.push_back(text("{} versions of {} would be in one process: {}. Use builds made for the same one",
                                      versions.size(), product, join(copies, " and ")));
  }
}

}  // namespace

Diagnosis examine_program(const Arguments& arguments) {
  Loader loader;
  if (!arguments.host.empty()) loader.add(arguments.host);
  loader.add(arguments.program);

  Diagnosis diagnosis = {.facts = {{"program", arguments.program}}};
  list_modules(loader.modules(), diagnosis);
  find_missing_symbols(loader.modules(), diagnosis);
  find_mixed_versions(loader.modules(), diagnosis);
  diagnosis.verdict = diagnosis.problems.empty()
                          ? text("{} finds every library and symbol that it is linked to.", arguments.program)
                          : text("{} has {}.", arguments.program, counted(diagnosis.problems.size(), "problem"));
  return diagnosis;
}

}  // namespace ingot::cli
