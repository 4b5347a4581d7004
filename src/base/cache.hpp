#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// A store on disk for results that are costly to make. It never fails: a damaged entry is a miss, and a store that
/// cannot be written keeps nothing. Threads and processes may share one.
class Cache {
 public:
  /// `section` is a folder under `INGOT_CACHE_DIR`, or else under the user's cache folder.
  explicit Cache(std::string_view section);

  /// `key` is any text that covers all that the value depends on.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::string folder_;
};

}  // namespace ingot
