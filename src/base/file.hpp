#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Paths are UTF-8. Failures throw Fault::file with the path and the system's reason.
namespace ingot {

/// Read-only bytes, and whatever keeps them alive.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
};

/// A private copy of a file, aligned to 64 bytes, which later changes to the file do not reach. The system may page a
/// large one out, so that weights which have gone to a device need not stay in memory too.
SharedBytes read_file(const std::string& path);
/// At most the first `size` bytes of a file. It drains a pipe.
std::vector<std::byte> read_file_start(const std::string& path, size_t size);

/// Says that these bytes have been copied and are unlikely to be read again. If they are part of a large file that
/// `read_file` gave, they stop taking up this process's memory until they are. They stay valid either way.
void evict_pages(std::span<const std::byte> bytes);

using WriteBytes = std::function<void(std::span<const std::byte>)>;

/// Writes under a temporary name and renames, so `path` holds either its old contents or all of the new ones.
void write_file(const std::string& path, const std::function<void(const WriteBytes&)>& contents);

bool is_file(const std::string& path);
/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);
/// Makes a folder and its parents.
void make_folder(const std::string& path);
/// Empty and unset are the same.
std::optional<std::string> environment(const char* name);

}  // namespace ingot
