#include "engine/file/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "engine/build/blueprint.hpp"
#include "engine/engine.hpp"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "engine files are little-endian, and are used in place");

constexpr std::array<uint8_t, 8> magic = {'I', 'N', 'G', 'T', 0xFF, '\r', '\n', 0x1A};
constexpr uint32_t format_version = 1;
constexpr uint64_t blob_alignment = 64;

struct Header {
  std::array<uint8_t, 8> magic;
  uint32_t version;
  uint32_t blob_count;
  uint64_t file_size;
  uint64_t metadata_size;
  /// Of the blob entries and the metadata, which follow the header.
  uint64_t index_checksum;
  uint64_t header_checksum;
};

struct BlobEntry {
  uint64_t offset;
  uint64_t size;
  uint64_t checksum;
};

template <typename T>
std::span<const std::byte> bytes_in(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

template <typename T>
T read_at(std::span<const std::byte> bytes, size_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

uint64_t checksum_of(const Header& header) {
  return hash_bytes(bytes_in(header).first(offsetof(Header, header_checksum)));
}

uint64_t padding_after(uint64_t offset) { return -offset % blob_alignment; }

void require_intact(bool condition, std::string_view part) {
  require(condition, "the engine file is damaged in its {}: copy or build it again", part);
}

Header read_header(std::span<const std::byte> file) {
  require(!file.empty(), "the file is empty");
  if (!is_engine_file(file)) {
    const std::string kind = explain_foreign_file(file);
    require(kind.empty(), "this is {}", kind);
    fail(Fault::invalid, "this is not an Ingot engine: make one from an ONNX model with `ingot build`");
  }
  require(file.size() >= sizeof(Header), "the engine file is cut short, after {} bytes: copy or build it again",
          file.size());
  const auto header = read_at<Header>(file, 0);
  require_intact(header.header_checksum == checksum_of(header), "header");
  if (header.version != format_version) {
    fail(Fault::unsupported, "the engine file has format version {}, and Ingot {} reads {}: use a newer Ingot",
         header.version, release_name(), format_version);
  }
  require(file.size() == header.file_size, "the engine file {}: it has {} bytes, not {}; copy or build it again",
          file.size() < header.file_size ? "is cut short" : "has bytes past its end", file.size(), header.file_size);
  return header;
}

}  // namespace

BlobTable::BlobTable(std::span<const Blob> blobs) {
  for (const Blob& blob : blobs) append(blob);
}

size_t BlobTable::append(const Blob& blob) {
  by_place_.emplace(std::pair(blob.bytes.data(), blob.bytes.size()), blobs_.size());
  by_hash_.emplace(blob.hash, blobs_.size());
  blobs_.push_back(blob);
  return blobs_.size() - 1;
}

std::optional<size_t> BlobTable::add(std::span<const std::byte> bytes) {
  if (const auto entry = by_place_.find({bytes.data(), bytes.size()}); entry != by_place_.end()) return entry->second;
  const uint64_t hash = hash_bytes(bytes);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const std::span<const std::byte> other = blobs_[entry->second].bytes;
    if (other.size() == bytes.size() && std::memcmp(other.data(), bytes.data(), bytes.size()) == 0)
      return entry->second;
  }
  return is_closed_ ? std::nullopt : std::optional(append({bytes, hash}));
}

bool is_engine_file(std::span<const std::byte> file) {
  return !file.empty() && std::memcmp(file.data(), magic.data(), std::min(file.size(), magic.size())) == 0;
}

void write_container(std::string_view metadata, std::span<const Blob> blobs, const WriteBytes& write) {
  const uint64_t index_end = sizeof(Header) + blobs.size() * sizeof(BlobEntry) + metadata.size();
  uint64_t end = index_end;
  std::string index;
  for (const Blob& blob : blobs) {
    const BlobEntry entry{end + padding_after(end), blob.bytes.size(), blob.hash};
    index.append(reinterpret_cast<const char*>(&entry), sizeof entry);
    end = entry.offset + entry.size;
  }
  index += metadata;

  Header header{magic, format_version, static_cast<uint32_t>(blobs.size()), end, metadata.size(), hash_text(index)};
  header.header_checksum = checksum_of(header);
  write(bytes_in(header));
  write(std::as_bytes(std::span(index)));

  constexpr std::array<std::byte, blob_alignment> zeros{};
  end = index_end;
  for (const Blob& blob : blobs) {
    if (padding_after(end) > 0) write(std::span(zeros).first(padding_after(end)));
    write(blob.bytes);
    end += padding_after(end) + blob.bytes.size();
  }
}

Container read_container(const SharedBytes& file) {
  const std::span<const std::byte> bytes = file.bytes;
  const Header header = read_header(bytes);
  const uint64_t table_size = uint64_t{header.blob_count} * sizeof(BlobEntry);
  const uint64_t room = bytes.size() - sizeof(Header);
  require_intact(table_size <= room && header.metadata_size <= room - table_size, "header");
  const auto index = bytes.subspan(sizeof(Header), table_size + header.metadata_size);
  require_intact(hash_bytes(index) == header.index_checksum, "metadata");

  const std::string_view metadata(reinterpret_cast<const char*>(index.data()) + table_size, header.metadata_size);
  Container container{file.owner, metadata, {}, header.header_checksum};
  uint64_t end = sizeof(Header) + index.size();
  for (uint64_t place = 0; place < table_size; place += sizeof(BlobEntry)) {
    const auto entry = read_at<BlobEntry>(index, place);
    const bool fits = entry.offset <= bytes.size() && entry.size <= bytes.size() - entry.offset;
    require_intact(fits && entry.offset == end + padding_after(end), "table of weights");
    const auto padding = bytes.subspan(end, entry.offset - end);
    const Blob blob{bytes.subspan(entry.offset, entry.size), entry.checksum};
    const bool is_padded = std::all_of(padding.begin(), padding.end(), [](std::byte b) { return b == std::byte{0}; });
    require_intact(is_padded && hash_bytes(blob.bytes) == blob.hash, "weights");
    container.blobs.push_back(blob);
    end = entry.offset + entry.size;
  }
  require_intact(end == bytes.size(), "table of weights");
  return container;
}

}  // namespace ingot
