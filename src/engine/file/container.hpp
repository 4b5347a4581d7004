#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/file.hpp"

// An engine file's header, metadata and blobs, with every byte checked. See docs/internals/engine-file.md.
namespace ingot {

struct Blob {
  std::span<const std::byte> bytes;
  uint64_t hash = 0;
};

/// Numbers blobs, and keeps equal ones once. Their bytes outlive it.
class BlobTable {
 public:
  explicit BlobTable(std::span<const Blob> blobs = {});

  /// None if the table is closed and has no such blob.
  std::optional<size_t> add(std::span<const std::byte> bytes);
  void close() { is_closed_ = true; }
  const std::vector<Blob>& blobs() const { return blobs_; }

 private:
  size_t append(const Blob& blob);

  bool is_closed_ = false;
  std::vector<Blob> blobs_;
  std::map<std::pair<const std::byte*, size_t>, size_t> by_place_;
  std::unordered_multimap<uint64_t, size_t> by_hash_;
};

struct Container {
  std::shared_ptr<const void> owner;
  std::string_view metadata;
  std::vector<Blob> blobs;
  /// Stands for the whole file.
  uint64_t checksum = 0;
};

void write_container(std::string_view metadata, std::span<const Blob> blobs, const WriteBytes& write);
/// Throws unless the file is whole and undamaged.
Container read_container(const SharedBytes& file);

}  // namespace ingot
