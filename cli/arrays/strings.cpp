#include "arrays/strings.hpp"

#include <utf8/checked.h>

#include <algorithm>
#include <iterator>
#include <span>

#include "text.hpp"

namespace ingot::cli {
namespace {

void append_utf8(std::string& bytes, uint32_t point) {
  try {
    utf8::append(point, std::back_inserter(bytes));
  } catch (const utf8::invalid_code_point&) {
    fail("it holds {:#x}, which is no Unicode character", point);
  }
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
    if (!utf8::is_valid(string.begin(), string.end())) {
      fail("a .npy file cannot hold the string {}, which is not UTF-8; use --format pb", quote(string.substr(0, 80)));
    }
    utf8::utf8to32(string.begin(), string.end(), std::back_inserter(rows.emplace_back()));
  }
  return padded(INGOT_UINT32, strings.shape(), rows);
}

}  // namespace ingot::cli
