#include "base/cache.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"

namespace ingot {
namespace {

/// Empty if the user has no home, in which case nothing is kept.
std::string cache_root() {
  if (const auto folder = environment("INGOT_CACHE_DIR")) return *folder;
  if (const auto folder = user_cache_folder()) return *folder + "/ingot";
  return {};
}

constexpr size_t seal_size = 16;

/// An entry is its seal and then its value. The seal covers the key too, so an entry under the wrong name is a miss.
std::string seal(std::string_view key, std::string_view value) {
  return text("{:016x}", hash_combine(hash_text(key), hash_text(value)));
}

}  // namespace

Cache::Cache(std::string_view section) {
  if (const std::string root = cache_root(); !root.empty()) folder_ = text("{}/{}", root, section);
}

std::optional<std::string> Cache::find(std::string_view key) const {
  const std::string path = text("{}/{}", folder_, digest(key));
  if (folder_.empty() || !is_file(path)) return std::nullopt;
  try {
    const SharedBytes file = map_file(path);
    const std::string_view entry(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
    if (entry.size() < seal_size || !entry.starts_with(seal(key, entry.substr(seal_size)))) return std::nullopt;
    return std::string(entry.substr(seal_size));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  try {
    make_folder(folder_);
    write_file(text("{}/{}", folder_, digest(key)), [&](const WriteBytes& write) {
      const std::string head = seal(key, value);
      write(std::as_bytes(std::span(head)));
      write(std::as_bytes(std::span(value)));
    });
  } catch (const Error&) {
    return;  // The value is made again when it is next needed.
  }
}

}  // namespace ingot
