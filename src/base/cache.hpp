#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// A store on disk for results that are costly to make. A damaged entry is a miss, and a store that cannot be
/// written keeps nothing. Threads and processes may share one. All sections together are held within
/// `INGOT_CACHE_LIMIT` by evicting the entries that were used longest ago.
class Cache {
 public:
  /// `section` is a folder under `INGOT_CACHE_DIR`, or else under the user's cache folder.
  explicit Cache(std::string_view section);

  /// `key` is any text that covers all that the value depends on.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  void evict() const;

  std::string root_;
  std::string folder_;
  int64_t limit_;
  /// How many bytes may be stored before the folders are measured again.
  std::unique_ptr<std::atomic<int64_t>> allowance_ = std::make_unique<std::atomic<int64_t>>(0);
};

}  // namespace ingot
