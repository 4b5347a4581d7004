#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "doctor/elf.hpp"

namespace ingot::cli {

/// A program or library that the loader would map, or would look for in vain.
struct Module {
  /// As it was asked for.
  std::string name;
  /// Null for what the user named.
  const Module* needed_by = nullptr;
  /// Empty if it was not found.
  std::string path;
  /// As "LD_LIBRARY_PATH".
  std::string found_by;
  /// Why the file cannot be loaded, if so.
  std::string error;
  ElfFile elf;
  /// Other files that would have been loaded for this name, had this one not come first.
  std::set<std::string> shadows;
};

/// Resolves dependencies by the rules of glibc's loader, in this process's environment, and runs nothing.
class Loader {
 public:
  Loader();

  /// The first file is the program, and later ones are what it opens with dlopen. Throws if it cannot be read.
  const Module& add(const std::string& path);

  /// In the order in which symbols are looked up.
  const std::deque<Module>& modules() const { return modules_; }

 private:
  struct Place {
    std::string path;
    std::string rule;
  };

  void request(const std::string& name, const Module& requester);
  /// Every suitable file of that name, in the order of the search.
  std::vector<Place> search(const std::string& name, const Module& requester) const;

  std::multimap<std::string, std::string> cache_;
  std::deque<Module> modules_;
};

/// With every link followed; unchanged if there is no such file.
std::string real_path(const std::string& path);

}  // namespace ingot::cli
