#pragma once

#include "engine/build/blueprint.hpp"
#include "engine/file/container.hpp"

namespace ingot {

/// The same blueprint always gives the same bytes.
void write_engine(const Blueprint& blueprint, const WriteBytes& write);

/// A private copy of the file. If that is no engine, only its start, which is enough to say what it is instead.
SharedBytes read_engine_file(const std::string& path);

/// An engine file whose checksums hold.
class EngineFile {
 public:
  explicit EngineFile(const SharedBytes& file) : container_(read_container(file)) {}

  /// Its weights stay in the file's bytes.
  Blueprint read() const;

  /// Stands for the file's contents in a cache.
  std::string identity() const;
  /// For plans that are kept apart from the file, and refer to its weights.
  std::string encode_plans(const PlanSet& set) const;
  PlanSet decode_plans(std::string_view data) const;

 private:
  Container container_;
};

}  // namespace ingot
