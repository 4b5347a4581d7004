#include "doctor/loader.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "files.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

constexpr size_t most_modules = 4096;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::vector<std::string> split(const std::string& list, const char* separators) {
  std::vector<std::string> items;
  for (size_t start = 0, end = 0; !list.empty() && end != std::string::npos; start = end + 1) {
    end = list.find_first_of(separators, start);
    items.push_back(list.substr(start, end - start));
  }
  return items;
}

std::string machine_name(const Module& module) { return module.elf.machine == EM_AARCH64 ? "aarch64" : "x86_64"; }

std::string expand_tokens(std::string path, const Module& owner) {
  // A program's origin is where its file really is, but a library's is where it was found.
  const std::filesystem::path file = owner.elf.interpreter.empty() ? owner.path : real_path(owner.path);
  const std::string multiarch = text("lib/{}-linux-gnu", machine_name(owner));
  const std::pair<std::string, std::string> tokens[] = {{"ORIGIN", std::filesystem::absolute(file).parent_path()},
                                                        {"LIB", exists("/usr/" + multiarch) ? multiarch : "lib64"},
                                                        {"PLATFORM", machine_name(owner)}};
  for (const auto& [name, value] : tokens) {
    for (const std::string& token : {"$" + name, "${" + name + "}"}) {
      for (size_t at = 0; (at = path.find(token, at)) != std::string::npos; at += value.size()) {
        path.replace(at, token.size(), value);
      }
    }
  }
  return path;
}

/// The paths that ldconfig has listed, by name.
std::multimap<std::string, std::string> read_loader_cache() {
  struct Entry {
    uint32_t flags, name, path, kernel;
    uint64_t hardware;
  };
  constexpr size_t count_offset = 20;
  constexpr size_t header_size = 48;
  const std::string file = exists("/etc/ld.so.cache") ? read_file("/etc/ld.so.cache") : "";
  // Before glibc 2.32, a table in an older format comes first.
  const std::string cache = file.substr(std::min(file.find("glibc-ld.so.cache1.1"), file.size()));
  std::multimap<std::string, std::string> paths;
  uint32_t count = 0;
  if (cache.size() >= header_size) std::memcpy(&count, cache.data() + count_offset, sizeof count);
  for (size_t at = header_size; count > 0 && at + sizeof(Entry) <= cache.size(); --count, at += sizeof(Entry)) {
    Entry entry = {};
    std::memcpy(&entry, cache.data() + at, sizeof entry);
    if (entry.hardware != 0 || std::max(entry.name, entry.path) >= cache.size()) continue;
    paths.emplace(cache.c_str() + entry.name, cache.c_str() + entry.path);
  }
  return paths;
}

}  // namespace

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::string resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved;
}

Loader::Loader() : cache_(read_loader_cache()) {}

const Module& Loader::add(const std::string& path) {
  const size_t first = modules_.size();
  const Module& added = modules_.emplace_back(Module{.name = path, .path = path, .elf = read_elf(path)});
  if (added.elf.machine != modules_.front().elf.machine) {
    fail("{} and {} are made for different processors", quote(path), quote(modules_.front().path));
  }
  for (const std::string& name : split(first == 0 ? variable("LD_PRELOAD") : "", ": ")) {
    if (!name.empty()) request(name, added);
  }
  for (size_t next = first; next < modules_.size(); ++next) {
    for (const std::string& name : modules_[next].elf.needed) request(name, modules_[next]);
  }
  return added;
}

void Loader::request(const std::string& name, const Module& requester) {
  const std::vector<Place> places = search(name, requester);
  auto module = std::ranges::find_if(modules_, [&](const Module& known) {
    const bool same_file = !places.empty() && real_path(known.path) == real_path(places.front().path);
    return known.name == name || known.elf.soname == name || same_file;
  });
  if (module == modules_.end()) {
    if (modules_.size() == most_modules)
      fail("it needs more than {} libraries, the most that can be read", most_modules);
    module = modules_.insert(modules_.end(), {name, &requester});
    if (places.empty()) return;
    module->path = places.front().path;
    module->found_by = places.front().rule;
    try {
      module->elf = read_elf(module->path);
    } catch (const std::runtime_error& error) {
      module->error = error.what();
    }
  }
  // A library that is already open also hides those that this requester would have found.
  for (const Place& place : places) {
    if (real_path(place.path) != real_path(module->path)) module->shadows.insert(real_path(place.path));
  }
}

std::vector<Loader::Place> Loader::search(const std::string& name, const Module& requester) const {
  const Module& program = modules_.front();
  std::vector<Place> places;
  const auto try_file = [&](const std::string& path, const std::string& rule) {
    if (exists(path) && suits_machine(path, program.elf.machine)) places.push_back({path, rule});
  };
  const auto try_folders = [&](const std::string& list, const Module& owner, const std::string& rule) {
    for (const std::string& folder : split(list, ":;")) {
      try_file(text("{}/{}", folder.empty() ? "." : expand_tokens(folder, owner), name), rule);
    }
  };
  if (name.find('/') != std::string::npos) {
    try_file(expand_tokens(name, requester), "its path");
    return places;
  }

  // An RPATH serves a file's dependencies and all of theirs, but a RUNPATH only its own, and switches RPATHs off.
  for (const Module* owner = &requester; owner && !requester.elf.runpath;) {
    if (owner->elf.rpath && !owner->elf.runpath) try_folders(*owner->elf.rpath, *owner, "the RPATH of " + owner->name);
    owner = owner->needed_by ? owner->needed_by : owner == &program ? nullptr : &program;
  }
  try_folders(variable("LD_LIBRARY_PATH"), program, "LD_LIBRARY_PATH");
  try_folders(requester.elf.runpath.value_or(""), requester, "the RUNPATH of " + requester.name);
  for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry) try_file(entry->second, "ldconfig's cache");
  try_folders("/$LIB:/usr/$LIB:/lib:/usr/lib", program, "the system's folders");
  return places;
}

}  // namespace ingot::cli
