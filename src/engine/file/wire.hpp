#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/type.hpp"

// Protobuf's wire format, by field number. Every integer is a sint64.
namespace ingot {

class MessageWriter {
 public:
  MessageWriter& integer(int field, int64_t value);
  MessageWriter& real(int field, double value);
  /// A string or a nested message.
  MessageWriter& bytes(int field, std::string_view value);

  std::string take() { return std::move(data_); }

 private:
  std::string data_;
};

/// A field that is absent reads as zero or empty. Malformed data throws Fault::invalid.
class FileMessage {
 public:
  /// `data` outlives this.
  explicit FileMessage(std::string_view data);

  bool has(int field) const;
  int64_t integer(int field) const;
  double real(int field) const;
  std::string_view bytes(int field) const;
  std::vector<std::string_view> repeated(int field) const;
  /// The numbers of the fields that are there.
  std::vector<int> fields() const;

 private:
  enum class Kind : uint8_t { integer, real, bytes, other };

  struct Entry {
    int field = 0;
    Kind kind = Kind::other;
    uint64_t bits = 0;
    std::string_view bytes;
  };

  Entry last(int field, Kind kind) const;

  std::vector<Entry> entries_;
};

/// Appends to the contents of a packed list.
void pack(std::string& list, int64_t value);
std::string packed(const Ints& values);

/// Reads a packed list from the front.
class PackedReader {
 public:
  explicit PackedReader(std::string_view list) : rest_(list) {}

  bool at_end() const { return rest_.empty(); }
  int64_t integer();
  /// The length of what follows, each item of which takes a byte at least.
  size_t count();
  /// A count, and then that many bytes.
  std::string_view bytes();

 private:
  std::string_view rest_;
};

Ints unpacked(std::string_view list);

/// Throws, calling the file malformed, unless `condition` holds.
void require_well_formed(bool condition, std::string_view what);

}  // namespace ingot
