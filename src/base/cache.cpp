#include "base/cache.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/system.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// Empty if the user has no home, in which case nothing is kept.
std::string cache_root() {
  if (const auto folder = environment("INGOT_CACHE_DIR")) return *folder;
  if (const auto folder = user_cache_folder()) return *folder + "/ingot";
  return {};
}

int64_t cache_limit() {
  const std::string given = environment("INGOT_CACHE_LIMIT").value_or("1G");
  double number = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), number);
  std::string_view unit(end, given.data() + given.size());
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  int exponent = 0;
  if (const size_t place = unit.empty() ? unit.npos : std::string_view("KkMmGgTt").find(unit[0]); place != unit.npos) {
    exponent = 10 * static_cast<int>(place / 2 + 1);
    unit.remove_prefix(1);
  }
  const bool has_known_unit = unit.empty() || unit == "B" || unit == "b" || unit == "iB" || unit == "i";
  require(error == std::errc() && has_known_unit && number >= 0,
          "INGOT_CACHE_LIMIT must be a size such as 500M or 2G, but is {}", quote(given));
  return static_cast<int64_t>(std::min(std::ldexp(number, exponent), 0x1p60));
}

fs::path utf8_path(const std::string& path) { return std::u8string(path.begin(), path.end()); }

/// A digest, or the draft of an entry that a killed process left behind.
bool is_entry_name(const std::string& name) {
  return (name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string::npos) ||
         (name.starts_with(".ingot-") && name.ends_with(".tmp"));
}

struct EntryFile {
  fs::file_time_type last_use;
  int64_t bytes;
  fs::path path;
};

std::vector<EntryFile> list_entries(const std::set<std::string>& folders) {
  std::vector<EntryFile> entries;
  for (const std::string& folder : folders) {
    for (const std::string& name : list_folder(folder)) {
      if (!is_entry_name(name)) continue;
      const fs::path path = utf8_path(folder) / name;
      std::error_code error;
      const fs::file_time_type last_use = fs::last_write_time(path, error);
      const auto bytes = static_cast<int64_t>(fs::file_size(path, error));
      if (!error) entries.push_back({last_use, bytes, path});
    }
  }
  return entries;
}

constexpr size_t seal_size = 16;

/// An entry is its seal and then its value. The seal covers the key too, so an entry under the wrong name is a miss.
std::string seal(std::string_view key, std::string_view value) {
  return text("{:016x}", hash_combine(hash_text(key), hash_text(value)));
}

}  // namespace

Cache::Cache(std::string_view section) : root_(cache_root()), limit_(cache_limit()) {
  if (!root_.empty()) folder_ = text("{}/{}", root_, section);
}

std::optional<std::string> Cache::find(std::string_view key) const {
  const std::string path = text("{}/{}", folder_, digest(key));
  std::error_code error;
  const uintmax_t size = fs::file_size(utf8_path(path), error);
  if (folder_.empty() || error) return std::nullopt;
  try {
    // `read_file` would take another reader's mark of use for a change.
    const std::vector<std::byte> bytes = read_file_start(path, size);
    const std::string_view entry(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (entry.size() < seal_size || !entry.starts_with(seal(key, entry.substr(seal_size)))) return std::nullopt;
    fs::last_write_time(utf8_path(path), fs::file_time_type::clock::now(), error);
    return std::string(entry.substr(seal_size));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void Cache::store(std::string_view key, std::string_view value) const {
  const auto bytes = static_cast<int64_t>(seal_size + value.size());
  if (folder_.empty() || bytes > limit_ / 2) return;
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
  if ((*allowance_ -= bytes) < 0) evict();
}

// Measuring the folders is slow, so this leaves an eighth of the limit free, for the stores that come before the next
// time: those of this cache, and those of a few others in the same build.
void Cache::evict() const {
  *allowance_ = limit_ / 32;
  // The root may be a folder that holds other programs' files too.
  std::vector<EntryFile> entries = list_entries({folder_, root_ + "/kernels", root_ + "/plans", root_ + "/tuning"});
  std::ranges::sort(entries, std::greater(), &EntryFile::last_use);
  int64_t room = limit_ - limit_ / 8;
  for (const EntryFile& entry : entries) {
    room -= entry.bytes;
    if (std::error_code ignored; room < 0) fs::remove(entry.path, ignored);
  }
}

}  // namespace ingot
