// How to build an engine, from the keys and values that a host passes on. The keys are Ingot's own, or those of
// onnxruntime's TensorRT provider.
#pragma once

#include <ingot/ingot.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ingot::integrations {

/// Each is removed as it is read, so those that are left are unknown.
class Entries {
 public:
  void set(const std::string& key, const std::string& value) { values_[key] = value; }

  /// These give the fallback for a key that is missing or empty, and throw for a value of another kind.
  std::string take(const std::string& key, const std::string& fallback = "");
  bool take_flag(const std::string& key);
  int64_t take_number(const std::string& key, int64_t fallback = 0);

  const std::map<std::string, std::string>& left() const { return values_; }

 private:
  std::map<std::string, std::string> values_;
};

using NamedShapes = std::map<std::string, Shape>;

struct Settings {
  /// A file's name is relative to `folder`.
  static Settings take_from(Entries& entries, const std::string& folder);

  Options options() const;
  /// Covers all that changes the engine.
  std::string key() const;

  std::string precision;
  std::string weights;
  /// One for each plan.
  std::vector<NamedShapes> shapes;
  /// In TensorRT's format.
  std::string calibration_cache;
  int threads = 0;
};

}  // namespace ingot::integrations
