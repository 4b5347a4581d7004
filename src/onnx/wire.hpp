#pragma once

#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"

namespace ingot::onnx {

/// Reads one protobuf message. Unlike protozero's reader it checks each field's wire type, and it throws only Errors.
class Message {
 public:
  explicit Message(const SharedBytes& bytes)
      : owner_(bytes.owner), reader_(reinterpret_cast<const char*>(bytes.bytes.data()), bytes.bytes.size()) {}

  /// Moves to the next field, skipping this one if it was not read.
  bool next();
  uint32_t field() const { return reader_.tag(); }

  int64_t integer();
  float real();
  std::string string();
  SharedBytes bytes();
  Message message() { return Message(bytes()); }

  /// These append one element, or a packed run of them.
  void integers(std::vector<int64_t>& to);
  void floats(std::vector<double>& to);
  void doubles(std::vector<double>& to);

 private:
  template <typename Read>
  auto take(protozero::pbf_wire_type expected, Read read);
  bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

  std::shared_ptr<const void> owner_;
  protozero::pbf_reader reader_;
  bool unread_ = false;
};

}  // namespace ingot::onnx
