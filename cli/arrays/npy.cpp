#include "arrays/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "arrays/bytes.hpp"
#include "arrays/strings.hpp"
#include "files.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t largest_rank = 64;

struct NumpyType {
  std::string_view code;
  DataType type;

  size_t bytes() const { return code[1] - '0'; }
};

constexpr std::array<NumpyType, 12> numpy_types = {{
    {"f2", INGOT_FLOAT16},
    {"f4", INGOT_FLOAT32},
    {"f8", INGOT_FLOAT64},
    {"i1", INGOT_INT8},
    {"i2", INGOT_INT16},
    {"i4", INGOT_INT32},
    {"i8", INGOT_INT64},
    {"u1", INGOT_UINT8},
    {"u2", INGOT_UINT16},
    {"u4", INGOT_UINT32},
    {"u8", INGOT_UINT64},
    {"b1", INGOT_BOOL},
}};

struct Header {
  NumpyType element;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  /// For strings, how many of `element` each has.
  int64_t letters = 0;

  size_t item_bytes() const { return element.bytes() * std::max<int64_t>(letters, 1); }
};

std::string_view skip(std::string_view source, std::string_view letters) {
  return source.substr(std::min(source.find_first_not_of(letters), source.size()));
}

/// The dictionary's text from the value of `key` on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t position = dictionary.find(key);
  if (position == std::string_view::npos) fail("its NumPy header is damaged: it has no '{}'", key);
  return skip(skip(dictionary.substr(position + key.size()), "'\""), ": ");
}

void parse_element(std::string_view value, Header& header) {
  if (value.starts_with('[')) fail("it holds a structured array; expected plain numbers. Save one field at a time");
  value = skip(value, "'\"");
  header.big_endian = value.starts_with('>');
  const std::string_view code = skip(value.substr(0, value.find_first_of("'\"")), "<>|=");
  if (code.starts_with('O')) {
    fail(
        "it holds pickled Python objects; expected numbers. Save an array of one shape and a numeric type, or use "
        "numpy.savez for several. For strings, use astype(str)");
  }
  if (code.starts_with('S') || code.starts_with('U')) {
    int32_t letters = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), letters);
    if (letters < 1) fail("its NumPy header is damaged: its strings have no length");
    header.element = code.starts_with('S') ? NumpyType{"S1", INGOT_STRING} : NumpyType{"U4", INGOT_UINT32};
    header.letters = letters;
    return;
  }
  const auto found = std::ranges::find(numpy_types, code, &NumpyType::code);
  if (found == numpy_types.end()) {
    fail(
        "it holds the NumPy type {}; expected floats of up to 64 bits, integers, booleans or strings. Convert it with "
        "astype",
        quote(code.substr(0, 32)));
  }
  header.element = *found;
}

Shape parse_shape(std::string_view value) {
  Shape shape;
  // Python 2 wrote sizes as "3L".
  for (value = skip(value, "( "); !value.starts_with(')'); value = skip(value, "L, ")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), size);
    if (error != std::errc() || size < 0 || shape.size() == largest_rank) {
      fail("its NumPy header is damaged: expected a shape of at most {} sizes", largest_rank);
    }
    shape.push_back(size);
    value.remove_prefix(end - value.data());
  }
  return shape;
}

Header parse_header(std::string_view dictionary) {
  Header header;
  parse_element(value_of(dictionary, "descr"), header);
  header.fortran_order = value_of(dictionary, "fortran_order").starts_with("True");
  header.shape = parse_shape(value_of(dictionary, "shape"));
  return header;
}

uint64_t data_bytes(const Header& header) {
  uint64_t bytes = header.item_bytes();
  for (const int64_t size : header.shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) fail("its shape {} is too large", shape_text(header.shape));
  }
  return bytes;
}

/// Copies elements whose first axis varies fastest to where the last does.
void copy_from_fortran_order(std::string_view source, const Header& header, char* target) {
  const size_t width = header.item_bytes();
  const Shape& shape = header.shape;
  Shape strides(shape.size(), static_cast<int64_t>(width));
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];

  Shape index(shape.size(), 0);
  for (size_t offset = 0; offset < source.size(); offset += width) {
    std::memcpy(target, &source[offset], width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (++index[axis] < shape[axis]) {
        target += strides[axis];
        break;
      }
      target -= strides[axis] * (shape[axis] - 1);
      index[axis] = 0;
    }
  }
}

/// Where the dictionary starts and how long it is, from the file's first 12 bytes.
std::pair<uint64_t, uint64_t> locate_dictionary(std::string_view file) {
  if (!is_npy(file)) fail("it is not a NumPy array");
  const uint64_t version = little_endian<uint8_t>(file, 6);
  if (version < 1 || version > 3) fail("it has version {} of NumPy's format; expected 1, 2 or 3", version);
  if (version == 1) return {10, little_endian<uint16_t>(file, 8)};
  return {12, little_endian<uint32_t>(file, 8)};
}

Tensor decode(const Header& header, std::string_view source) {
  Shape shape = header.shape;
  if (header.letters > 0) shape.push_back(header.letters);
  Tensor tensor(header.element.type, shape);
  char* const target = static_cast<char*>(tensor.data());
  if (header.fortran_order && !source.empty()) {
    copy_from_fortran_order(source, header, target);
  } else {
    std::ranges::copy(source, target);
  }
  if (header.big_endian) {
    const size_t width = header.element.bytes();
    for (size_t offset = 0; offset < source.size(); offset += width) {
      std::reverse(target + offset, target + offset + width);
    }
  }
  return header.element.code == "U4" ? from_code_points(tensor) : tensor;
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(magic); }

Tensor parse_npy(std::string_view file) {
  const auto [start, length] = locate_dictionary(file);
  const Header header = parse_header(part(file, start, length));
  return decode(header, part(file, start + length, data_bytes(header)));
}

ArrayStream open_npy(ReadBytes read) {
  std::string head = read(12);
  const auto [start, length] = locate_dictionary(head);
  head += read(std::max<uint64_t>(start + length, head.size()) - head.size());
  Header header = parse_header(part(head, start, length));
  if (header.letters > 0) return stream_of(decode(header, part(read(data_bytes(header)), 0, data_bytes(header))));
  const Shape whole = header.shape;
  // Otherwise a few bytes could promise samples without end.
  if (data_bytes(header) == 0 && whole[0] > 1 << 20) fail("its samples are empty: the shape is {}", shape_text(whole));
  auto read_piece = [header, read = std::move(read)](const Shape& shape) mutable {
    header.shape = shape;
    const std::string source = read(data_bytes(header));
    if (source.size() < data_bytes(header)) fail("it is cut short; save or copy it again");
    return decode(header, source);
  };
  return header.fortran_order ? stream_of(read_piece(whole)) : ArrayStream{whole, read_piece};
}

bool numpy_has(DataType type) {
  return type == INGOT_STRING || std::ranges::count(numpy_types, type, &NumpyType::type) > 0;
}

void write_npy(const std::string& path, const Tensor& given) {
  const bool is_text = given.type() == INGOT_STRING;
  const Tensor tensor = is_text ? to_code_points(given) : given;
  const auto element = std::ranges::find(numpy_types, tensor.type(), &NumpyType::type);
  if (element == numpy_types.end()) fail("NumPy has no type {}; use --format pb", type_name(tensor.type()));
  Shape shape = tensor.shape();
  const std::string code = is_text ? text("U{}", shape.back()) : std::string(element->code);
  if (is_text) shape.pop_back();
  std::string sizes;
  for (const int64_t size : shape) sizes += text("{},", size);
  std::string dictionary = text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                element->bytes() == 1 ? '|' : '<', code, sizes);
  // The elements start at a multiple of 64 bytes, after a newline.
  dictionary.append(63 - (10 + dictionary.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size() % 256),
                                          static_cast<char>(dictionary.size() / 256)};
  write_file(path, {magic, version_and_length, dictionary, {static_cast<const char*>(tensor.data()), tensor.bytes()}});
}

}  // namespace ingot::cli
