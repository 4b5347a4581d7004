#include "engine/file/wire.hpp"

#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.hpp"

namespace ingot {

void require_well_formed(bool condition, std::string_view what) {
  require(condition, "the engine file is malformed, at {}: build it again", what);
}

MessageWriter& MessageWriter::integer(int field, int64_t value) {
  protozero::pbf_writer(data_).add_sint64(field, value);
  return *this;
}

MessageWriter& MessageWriter::real(int field, double value) {
  protozero::pbf_writer(data_).add_double(field, value);
  return *this;
}

MessageWriter& MessageWriter::bytes(int field, std::string_view value) {
  if (value.size() > INT32_MAX) fail(Fault::unsupported, "an engine's graph and plans may take at most 2 GiB");
  protozero::pbf_writer(data_).add_bytes(field, value.data(), value.size());
  return *this;
}

FileMessage::FileMessage(std::string_view data) try {
  protozero::pbf_reader reader(data.data(), data.size());
  while (reader.next()) {
    const int field = static_cast<int>(reader.tag());
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      entries_.push_back({field, Kind::integer, reader.get_uint64()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed64) {
      entries_.push_back({field, Kind::real, reader.get_fixed64()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      entries_.push_back({field, Kind::bytes, 0, {view.data(), view.size()}});
    } else {
      entries_.push_back({field, Kind::other});
      reader.skip();
    }
  }
} catch (const protozero::exception&) {
  require_well_formed(false, "a message");
}

FileMessage::Entry FileMessage::last(int field, Kind kind) const {
  const auto entry = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& e) { return e.field == field; });
  if (entry == entries_.rend()) return {};
  require_well_formed(entry->kind == kind, "a field of the wrong type");
  return *entry;
}

bool FileMessage::has(int field) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.field == field; });
}

int64_t FileMessage::integer(int field) const { return protozero::decode_zigzag64(last(field, Kind::integer).bits); }
double FileMessage::real(int field) const { return std::bit_cast<double>(last(field, Kind::real).bits); }
std::string_view FileMessage::bytes(int field) const { return last(field, Kind::bytes).bytes; }

std::vector<std::string_view> FileMessage::repeated(int field) const {
  std::vector<std::string_view> items;
  for (const Entry& entry : entries_) {
    if (entry.field != field) continue;
    require_well_formed(entry.kind == Kind::bytes, "a field of the wrong type");
    items.push_back(entry.bytes);
  }
  return items;
}

std::vector<int> FileMessage::fields() const {
  std::vector<int> numbers;
  for (const Entry& entry : entries_) numbers.push_back(entry.field);
  return numbers;
}

void pack(std::string& list, int64_t value) {
  protozero::add_varint_to_buffer(&list, protozero::encode_zigzag64(value));
}

std::string packed(const Ints& values) {
  std::string list;
  for (const int64_t value : values) pack(list, value);
  return list;
}

int64_t PackedReader::integer() {
  const char* position = rest_.data();
  uint64_t bits = 0;
  try {
    bits = protozero::decode_varint(&position, rest_.data() + rest_.size());
  } catch (const protozero::exception&) {
    require_well_formed(false, "a list of numbers");
  }
  rest_.remove_prefix(position - rest_.data());
  return protozero::decode_zigzag64(bits);
}

size_t PackedReader::count() {
  const auto count = static_cast<uint64_t>(integer());
  require_well_formed(count <= rest_.size(), "a list's length");
  return count;
}

std::string_view PackedReader::bytes() {
  const size_t size = count();
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return bytes;
}

Ints unpacked(std::string_view list) {
  Ints values;
  for (PackedReader reader(list); !reader.at_end();) values.push_back(reader.integer());
  return values;
}

}  // namespace ingot
