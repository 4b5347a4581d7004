#include "arrays/strings.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "text.hpp"

namespace ingot::cli {
namespace {

void append_utf8(std::string& bytes, uint32_t point) {
  if (point > 0x10FFFF) fail("it holds {:#x}, which is no Unicode code point", point);
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  bytes += static_cast<char>(more == 0 ? point : 0xFF80 >> more | point >> 6 * more);
  for (int left = more - 1; left >= 0; --left) bytes += static_cast<char>(0x80 | (point >> 6 * left & 0x3F));
}

template <typename Row>
Tensor padded(DataType type, Shape shape, const std::vector<Row>& rows) {
  size_t width = 1;
  for (const Row& row : rows) width = std::max(width, row.size());
  shape.back() = static_cast<int64_t>(width);
  Tensor tensor(type, shape);
  auto* const elements = static_cast<typename Row::value_type*>(tensor.data());
  for (size_t index = 0; index < rows.size(); ++index) std::ranges::copy(rows[index], elements + index * width);
  return tensor;
}

}  // namespace

std::vector<std::string> strings_in(const Tensor& tensor) {
  const Shape shape = tensor.shape();
  if (shape.empty()) fail("a tensor of strings needs an axis for their bytes");
  size_t count = 1;
  for (const int64_t size : std::span(shape).first(shape.size() - 1)) count *= size;
  std::vector<std::string> strings;
  for (size_t index = 0; index < count; ++index) {
    const std::string_view bytes(static_cast<const char*>(tensor.data()) + index * shape.back(), shape.back());
    strings.emplace_back(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
  }
  return strings;
}

Tensor from_code_points(const Tensor& points) {
  const size_t width = points.shape().back();
  const std::vector<uint32_t> all = points.values<uint32_t>();
  std::vector<std::string> strings(all.size() / width);
  for (size_t index = 0; index < all.size(); ++index) append_utf8(strings[index / width], all[index]);
  for (std::string& string : strings) string.resize(string.find_last_not_of('\0') + 1);
  return padded(INGOT_STRING, points.shape(), strings);
}

Tensor to_code_points(const Tensor& strings) {
  std::vector<std::vector<uint32_t>> rows;
  for (const std::string& string : strings_in(strings)) {
    std::vector<uint32_t>& points = rows.emplace_back();
    for (const uint8_t byte : string) {
      const int ones = std::countl_one(byte);
      if (ones != 1 || points.empty()) points.push_back(0);
      points.back() = std::min<uint32_t>(points.back() << 6 | (byte & 0x7F >> ones), 0x10FFFF);
    }
  }
  return padded(INGOT_UINT32, strings.shape(), rows);
}

}  // namespace ingot::cli
