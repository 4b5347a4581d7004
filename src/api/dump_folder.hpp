#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "base/file.hpp"
#include "base/log.hpp"

namespace ingot::api {

/// Writes a build's dumps as files, numbered in the order that they were made. Copies share the numbering.
class DumpFolder {
 public:
  explicit DumpFolder(std::string root) : root_(std::move(root)) {}

  void operator()(Dump kind, std::string name, std::string_view contents) const {
    std::ranges::replace(name, ' ', '-');
    const std::string path = root_ + '/' + path_of(kind, name);
    make_folder(path.substr(0, path.rfind('/')));
    write_file(path, [&](const WriteBytes& write) { write(std::as_bytes(std::span(contents))); });
  }

 private:
  struct Counts {
    int graphs = 0;
    int kernels = 0;
  };

  /// Each source is called kernel.cu, as it is in its kernel's line information.
  std::string path_of(Dump kind, const std::string& name) const {
    switch (kind) {
      case Dump::graph: return text("graphs/{:02}-{}.txt", ++counts_->graphs, name);
      case Dump::kernel_source: return text("kernels/{:03}-{}/kernel.cu", ++counts_->kernels, name);
      case Dump::kernel_ptx: return text("kernels/{:03}-{}/kernel.ptx", counts_->kernels, name);
      default: return "include/" + name;
    }
  }

  std::string root_;
  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
};

}  // namespace ingot::api
