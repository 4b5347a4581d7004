#include "arrays/zip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "arrays/bytes.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view entry_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_locator_signature = "PK\6\7";

/// In a 32-bit field: the value is in the ZIP64 record.
constexpr uint64_t see_zip64 = 0xffffffff;
/// Deflate cannot expand more than this, so a size beyond it is refused before any memory is taken.
constexpr uint64_t largest_expansion = 1032;

struct Entry {
  std::string name;
  bool encrypted = false;
  uint64_t method = 0;
  uint64_t checksum = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
};

uint64_t directory_offset(const Contents& file) {
  // The last records are followed by a comment of at most 64 kB.
  const uint64_t tail_size = std::min<uint64_t>(file.size(), 1 << 17);
  const std::string tail = file.part(file.size() - tail_size, tail_size);
  const size_t end = tail.rfind(end_signature);
  if (end == std::string::npos) fail("it is cut short: the archive has no directory; save or copy it again");
  constexpr size_t locator_size = 20;
  if (end >= locator_size && tail.substr(end - locator_size).starts_with(end64_locator_signature)) {
    const uint64_t end64 = little_endian<uint64_t>(tail, end - locator_size + 8);
    return little_endian<uint64_t>(file.part(end64, 56), 48);
  }
  return little_endian<uint32_t>(tail, end + 16);
}

void read_wide_sizes(std::string_view extras, Entry& entry) {
  while (extras.size() >= 4) {
    const std::string_view record = part(extras, 4, little_endian<uint16_t>(extras, 2));
    if (little_endian<uint16_t>(extras, 0) == 1) {
      uint64_t position = 0;
      for (uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
        if (*field == see_zip64) *field = little_endian<uint64_t>(record, 8 * position++);
      }
    }
    extras.remove_prefix(4 + record.size());
  }
}

std::vector<Entry> read_directory(const Contents& archive) {
  const uint64_t start = directory_offset(archive);
  const std::string file = archive.part(start, archive.size() - std::min(start, archive.size()));
  std::vector<Entry> entries;
  for (uint64_t at = 0; part(file, at, 4) == entry_signature;) {
    Entry entry = {.name = std::string(part(file, at + 46, little_endian<uint16_t>(file, at + 28))),
                   .encrypted = (little_endian<uint16_t>(file, at + 8) & 1) != 0,
                   .method = little_endian<uint16_t>(file, at + 10),
                   .checksum = little_endian<uint32_t>(file, at + 16),
                   .packed_size = little_endian<uint32_t>(file, at + 20),
                   .size = little_endian<uint32_t>(file, at + 24),
                   .offset = little_endian<uint32_t>(file, at + 42)};
    const std::string_view extras = part(file, at + 46 + entry.name.size(), little_endian<uint16_t>(file, at + 30));
    read_wide_sizes(extras, entry);
    entries.push_back(entry);
    at += 46 + entry.name.size() + extras.size() + little_endian<uint16_t>(file, at + 32);
  }
  return entries;
}

class Inflater {
 public:
  explicit Inflater(ReadBytes packed) : packed_(std::move(packed)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// Shorter than `size` if the stream has ended or is damaged.
  std::string read(uint64_t size) {
    std::string result(size, '\0');
    auto* const output = reinterpret_cast<Bytef*>(result.data());
    stream_.next_out = output;
    // zlib counts in 32 bits.
    constexpr uint64_t round = 1 << 16;
    do {
      if (stream_.avail_in == 0) {
        input_ = packed_(round);
        stream_.next_in = reinterpret_cast<const Bytef*>(input_.data());
        stream_.avail_in = input_.size();
      }
      stream_.avail_out = std::min<uint64_t>(result.size() - (stream_.next_out - output), round);
    } while (inflate(&stream_, Z_NO_FLUSH) == Z_OK);
    result.resize(stream_.next_out - output);
    return result;
  }

 private:
  ReadBytes packed_;
  std::string input_;
  z_stream stream_ = {};
};

ReadBytes open_member(const Contents& file, const Entry& entry) {
  if (entry.encrypted || (entry.method != 0 && entry.method != Z_DEFLATED)) {
    fail("its member {} is encrypted or not compressed with deflate; save it with numpy.savez_compressed",
         quote(entry.name));
  }
  const std::string local = file.part(entry.offset, 30);
  const uint64_t start = entry.offset + 30 + little_endian<uint16_t>(local, 26) + little_endian<uint16_t>(local, 28);
  const bool is_deflated = entry.method == Z_DEFLATED;
  ReadBytes read = file.reader(start, entry.packed_size);
  if (is_deflated) read = [inflater = std::make_shared<Inflater>(read)](uint64_t size) { return inflater->read(size); };

  const uint64_t whole =
      is_deflated ? std::min(entry.size, (entry.packed_size + 1) * largest_expansion) : entry.packed_size;
  return [entry, read, left = whole, checksum = uLong{0}](uint64_t size) mutable {
    size = std::min(size, left);
    std::string piece = read(size);
    left -= piece.size();
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    if ((left == 0 || piece.size() < size) && checksum != entry.checksum) {
      fail("its member {} is damaged: the checksum does not match; save or copy it again", quote(entry.name));
    }
    return piece;
  };
}

}  // namespace

bool is_zip(std::string_view file) { return file.starts_with(local_signature) || file.starts_with(end_signature); }

std::vector<ZipMember> open_zip(const Contents& file, std::string_view suffix) {
  std::vector<ZipMember> members;
  uint64_t packed_total = 0;
  for (const Entry& entry : read_directory(file)) {
    // The Finder adds a hidden twin of each file that it archives.
    if (!entry.name.ends_with(suffix) || entry.name.starts_with("__MACOSX/")) continue;
    members.push_back({entry.name, open_member(file, entry)});
    packed_total += entry.packed_size;
    if (packed_total > file.size()) fail("it is damaged: its members overlap; save or copy it again");
  }
  return members;
}

}  // namespace ingot::cli
