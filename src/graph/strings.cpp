#include "graph/strings.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ingot {
namespace {

void require_few_strings(int64_t count, int64_t width) {
  if (count <= most_string_bytes / std::max<int64_t>(width, 1)) return;
  fail(Fault::unsupported,
       "{} strings of up to {} bytes are past the limit of {} bytes, with each padded to the longest", count, width,
       most_string_bytes);
}

}  // namespace

Strings strings_in(const Tensor& tensor) {
  const Ints& shape = tensor.shape();
  require(tensor.dtype() == DType::string && !shape.empty(), "expected strings with an axis of bytes, but found {}",
          tensor.type());
  const int64_t count = product(std::span(shape).first(shape.size() - 1));
  require_few_strings(count, shape.back());
  Strings strings;
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view padded(tensor.elements<char>().data() + i * shape.back(), shape.back());
    strings.emplace_back(padded.substr(0, padded.find_last_not_of('\0') + 1));
  }
  return strings;
}

Tensor tensor_of(const Strings& strings, Ints shape, int64_t width) {
  require(product(shape) == std::ssize(strings), "expected {} strings for the shape {}, but found {}", product(shape),
          shape, strings.size());
  for (const std::string& string : strings) width = std::max(width, std::ssize(string));
  require_few_strings(std::ssize(strings), width);
  shape.push_back(width);
  Tensor tensor(DType::string, std::move(shape));
  for (size_t i = 0; i < strings.size(); ++i) std::ranges::copy(strings[i], tensor.elements<char>().data() + i * width);
  return tensor;
}

}  // namespace ingot
