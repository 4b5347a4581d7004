#include "onnx/wire.hpp"

namespace ingot::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

template <typename Read>
auto guarded(Read read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(Fault::invalid, "it ends in the middle of a field");
  } catch (const protozero::exception&) {
    fail(Fault::invalid, "it is not in protobuf's format");
  }
}

template <typename Range, typename Element>
void append(const Range& range, std::vector<Element>& to) {
  for (const auto element : range) to.push_back(element);
}

}  // namespace

template <typename Read>
auto Message::take(Wire expected, Read read) {
  require(reader_.wire_type() == expected, "its field {} has the wrong wire type", field());
  unread_ = false;
  return guarded(read);
}

bool Message::next() {
  return guarded([&] {
    if (unread_) reader_.skip();
    unread_ = true;
    return reader_.next();
  });
}

int64_t Message::integer() {
  return take(Wire::varint, [&] { return reader_.get_int64(); });
}

float Message::real() {
  return take(Wire::fixed32, [&] { return reader_.get_float(); });
}

std::string Message::string() {
  return take(Wire::length_delimited, [&] { return reader_.get_string(); });
}

SharedBytes Message::bytes() {
  const protozero::data_view view = take(Wire::length_delimited, [&] { return reader_.get_view(); });
  return {owner_, std::as_bytes(std::span(view.data(), view.size()))};
}

void Message::integers(std::vector<int64_t>& to) {
  if (!is_packed()) return to.push_back(integer());
  take(Wire::length_delimited, [&] { append(reader_.get_packed_int64(), to); });
}

void Message::floats(std::vector<double>& to) {
  if (!is_packed()) return to.push_back(real());
  take(Wire::length_delimited, [&] { append(reader_.get_packed_float(), to); });
}

void Message::doubles(std::vector<double>& to) {
  if (!is_packed()) return to.push_back(take(Wire::fixed64, [&] { return reader_.get_double(); }));
  take(Wire::length_delimited, [&] { append(reader_.get_packed_double(), to); });
}

}  // namespace ingot::onnx
