#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cuda/codegen/kernel_source.hpp"
#include "cuda/toolchain/toolchain.hpp"

namespace ingot::cuda {

/// Collects programs and compiles them side by side, each distinct one once.
class KernelBatch {
 public:
  explicit KernelBatch(const Toolchain& toolchain) : toolchain_(toolchain) {}

  void add(const Program& program);
  /// Compiles what was added since the last time.
  void compile(const Log& log);

  /// Empty if it compiled.
  const std::string& failure(const Program& program) const;
  /// Of a program that compiled.
  std::vector<Launch> launches(const Program& program) const;
  /// Gives the log the source and the PTX of those programs that it has not had yet.
  void dump(const std::vector<const Program*>& programs, const Log& log);

 private:
  struct Entry {
    std::shared_ptr<Kernel> kernel;
    std::string failure;
    bool is_dumped = false;
  };

  const Toolchain& toolchain_;
  /// By source.
  std::map<std::string, Entry> entries_;
  std::vector<std::pair<const std::string, Entry>*> waiting_;
};

}  // namespace ingot::cuda
