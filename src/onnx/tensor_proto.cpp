#include "onnx/tensor_proto.hpp"

#include <charconv>
#include <cstring>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "graph/strings.hpp"
#include "onnx/wire.hpp"

namespace ingot::onnx {
namespace {

enum TensorField : uint8_t {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  string_data = 6,
  int64_data = 7,
  tensor_name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};

/// A TensorProto as it is written: one of several fields holds the elements.
struct Stored {
  std::string name;
  int64_t dtype = 0;
  Ints shape;
  std::optional<SharedBytes> raw;
  std::vector<double> numbers;
  Ints integers;
  Strings strings;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

void read_entry(Message message, std::map<std::string, std::string>& entries) {
  std::string key;
  std::string value;
  while (message.next()) {
    if (message.field() == 1) key = message.string();
    if (message.field() == 2) value = message.string();
  }
  entries[key] = value;
}

Stored read_stored(Message message) {
  Stored stored;
  while (message.next()) {
    switch (message.field()) {
      case dims: message.integers(stored.shape); break;
      case data_type: stored.dtype = message.integer(); break;
      case float_data: message.floats(stored.numbers); break;
      case double_data: message.doubles(stored.numbers); break;
      case int32_data:
      case int64_data:
      case uint64_data: message.integers(stored.integers); break;
      case string_data: stored.strings.push_back(message.string()); break;
      case tensor_name: stored.name = message.string(); break;
      case raw_data: stored.raw = message.bytes(); break;
      case external_data: read_entry(message.message(), stored.external); break;
      case data_location: stored.is_external = message.integer() == 1; break;
      default: break;
    }
  }
  return stored;
}

size_t entry_number(const Stored& stored, const std::string& key, size_t otherwise) {
  const auto entry = stored.external.find(key);
  if (entry == stored.external.end()) return otherwise;
  const std::string& digits = entry->second;
  size_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  require(error == std::errc() && end == digits.data() + digits.size(),
          "expected a number as the {} of its external data, but found {}", key, quote(digits));
  return number;
}

SharedBytes external_bytes(const Stored& stored, size_t size, const ExternalData& external) {
  const auto location = stored.external.find("location");
  require(location != stored.external.end(), "its external data has no location");
  require(external != nullptr, "its elements are in the file {}; parse the model from its own file to find them",
          quote(location->second));
  const SharedBytes file = external(location->second);
  const size_t offset = entry_number(stored, "offset", 0);
  const size_t length = entry_number(stored, "length", size);
  require(offset <= file.bytes.size() && length <= file.bytes.size() - offset,
          "expected {} bytes at offset {} of {}, but that file has only {}; is it cut short?", length, offset,
          quote(location->second), file.bytes.size());
  return {file.owner, file.bytes.subspan(offset, length)};
}

/// Large, and plainly not one number repeated. No rule looks into such a tensor.
bool is_like_a_weight(std::span<const std::byte> bytes) {
  constexpr size_t least_bytes = 1 << 18;
  constexpr size_t widest = sizeof(double);
  return bytes.size() > least_bytes && !std::ranges::equal(bytes.first(widest), bytes.subspan(widest, widest));
}

/// Protobuf aligns nothing, so most weights need a copy.
Tensor from_raw(DType dtype, const Ints& shape, const SharedBytes& raw) {
  const size_t alignment = std::max(bits_of(dtype) / 8, 1);
  if (!raw.bytes.empty() && reinterpret_cast<uintptr_t>(raw.bytes.data()) % alignment == 0) {
    return {dtype, shape, raw.bytes.data(), raw.owner};
  }
  const auto aligned_copy = [=] {
    Tensor copy(dtype, shape);
    std::ranges::copy(raw.bytes, copy.bytes().begin());
    evict_pages(raw.bytes);
    return copy;
  };
  return raw.owner && is_like_a_weight(raw.bytes) ? Tensor::deferred(dtype, shape, aligned_copy) : aligned_copy();
}

/// Each word holds the bits of one element, or one byte of packed ones.
Tensor from_words(DType dtype, const Ints& shape, const Ints& words) {
  const size_t width = std::max(bits_of(dtype) / 8, 1);
  Tensor tensor(dtype, shape);
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&tensor.bytes()[i * width], &words[i], width);
  return tensor;
}

Tensor decode(const Stored& stored, const ExternalData& external) {
  const DType dtype = dtype_from_onnx(stored.dtype);
  const Type type = {dtype, to_shape(stored.shape)};
  require(std::ranges::all_of(stored.shape, [](int64_t size) { return size >= 0; }), "{} has a negative size", type);
  if (dtype == DType::string) return tensor_of(stored.strings, stored.shape);
  const size_t size = type.bytes().constant();
  const size_t width = std::max(bits_of(dtype) / 8, 1);
  const std::optional<SharedBytes> raw = stored.is_external ? external_bytes(stored, size, external) : stored.raw;
  const bool has_numbers = dtype == DType::f32 || dtype == DType::f64;
  const size_t found = raw ? raw->bytes.size() : (has_numbers ? stored.numbers.size() : stored.integers.size()) * width;
  require(found == size, "expected {} bytes for {}, but found {}", size, type, found);
  if (raw) return from_raw(dtype, stored.shape, *raw);
  if (has_numbers) return Tensor::from_numbers(dtype, stored.shape, stored.numbers);
  return from_words(dtype, stored.shape, stored.integers);
}

}  // namespace

DType dtype_from_onnx(int64_t number) {
  const auto names = names_of(DType{});
  require(number > 0, "the element type is missing");
  if (number >= std::ssize(names) || names[number].empty()) {
    const char* name = number == 14 || number == 15   ? " (complex)"
                       : number == 27 || number == 28 ? " (a 6-bit float)"
                                                      : "";
    fail(Fault::unsupported,
         "ONNX's element type {}{} is not supported; export the model with real numbers of a usual type", number, name);
  }
  return static_cast<DType>(number);
}

NamedTensor read_tensor(const SharedBytes& message, const ExternalData& external) {
  const Stored stored = read_stored(Message(message));
  try {
    return {stored.name, decode(stored, external)};
  } catch (const Error& error) {
    throw error.within(text("tensor {}", quote(stored.name)));
  }
}

NamedTensor read_sparse_tensor(const SharedBytes& message, const ExternalData& external) {
  NamedTensor values;
  Tensor indices;
  Ints shape;
  for (Message fields(message); fields.next();) {
    if (fields.field() == 1) values = read_tensor(fields.bytes(), external);
    if (fields.field() == 2) indices = read_tensor(fields.bytes(), external).value;
    if (fields.field() == 3) fields.integers(shape);
  }
  if (values.value.dtype() == DType::string) fail(Fault::unsupported, "sparse tensors of strings are not supported");
  const Tensor dense(values.value.dtype(), shape);
  const Ints sizes = indices.shape().size() == 1 ? Ints{dense.count()} : shape;
  require(indices.count() == values.value.count() * std::ssize(sizes), "sparse tensor {}: {} cannot index {}",
          quote(values.name), indices.type(), values.value.type());
  for (int64_t i = 0; i < values.value.count(); ++i) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      const int64_t index = indices.integer(i * std::ssize(sizes) + axis);
      require(index >= 0 && index < sizes[axis], "sparse tensor {}: the index {} is outside {}", quote(values.name),
              index, shape);
      place = place * sizes[axis] + index;
    }
    if (is_float(dense.dtype())) {
      dense.set_number(place, values.value.number(i));
    } else {
      dense.set_integer(place, values.value.integer(i));
    }
  }
  return {values.name, dense};
}

std::string write_tensor(std::string_view name, const Tensor& tensor) {
  std::string message;
  protozero::pbf_writer writer(message);
  const bool is_text = tensor.dtype() == DType::string;
  if (is_text) {
    for (const std::string& string : strings_in(tensor)) writer.add_bytes(string_data, string);
  }
  for (const int64_t size : std::span(tensor.shape()).first(tensor.shape().size() - (is_text ? 1 : 0))) {
    writer.add_int64(dims, size);
  }
  writer.add_int32(data_type, static_cast<int32_t>(tensor.dtype()));
  writer.add_string(tensor_name, name.data(), name.size());
  if (is_text) return message;
  require(tensor.bytes().size() < (size_t{1} << 31), "{} is too large for protobuf, whose limit is 2 GB",
          tensor.type());
  writer.add_bytes(raw_data, reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return message;
}

}  // namespace ingot::onnx
