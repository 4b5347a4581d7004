#include "graph/ops/custom.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace ingot {
namespace {

constexpr size_t word_bytes = sizeof(int64_t);

/// At least one zero follows, and more up to a whole word.
size_t padded_to_words(size_t bytes) { return (bytes / word_bytes + 1) * word_bytes; }

void append_padded(std::string& packed, std::span<const std::byte> bytes) {
  const size_t end = packed.size() + padded_to_words(bytes.size());
  packed.append(reinterpret_cast<const char*>(bytes.data()), bytes.size()).resize(end);
}

template <typename T>
std::span<const T> take_padded(std::string_view& rest, int64_t count) {
  require(count >= 0 && count <= std::ssize(rest) && padded_to_words(count * sizeof(T)) <= rest.size() &&
              rest[count * sizeof(T)] == '\0',
          "the attributes of a custom operator are damaged");
  const std::span items(reinterpret_cast<const T*>(rest.data()), count);
  rest.remove_prefix(padded_to_words(items.size_bytes()));
  return items;
}

}  // namespace

void pack_attribute(std::string& packed, const CustomAttribute& attribute) {
  const std::array<int64_t, 4> header = {std::ssize(attribute.name), static_cast<int64_t>(attribute.dtype),
                                         std::ssize(attribute.shape), std::ssize(attribute.bytes)};
  append_padded(packed, std::as_bytes(std::span(header)));
  append_padded(packed, std::as_bytes(std::span(attribute.name)));
  append_padded(packed, std::as_bytes(attribute.shape));
  append_padded(packed, attribute.bytes);
}

std::vector<CustomAttribute> unpack_attributes(const std::string& packed) {
  std::vector<CustomAttribute> attributes;
  for (std::string_view rest = packed; !rest.empty();) {
    const auto header = take_padded<int64_t>(rest, 4);
    const auto name = take_padded<char>(rest, header[0]);
    attributes.push_back({{name.data(), name.size()},
                          static_cast<DType>(header[1]),
                          take_padded<int64_t>(rest, header[2]),
                          take_padded<std::byte>(rest, header[3])});
  }
  return attributes;
}

Types ops::Custom::infer(const Operands& in) const {
  constexpr int64_t most_threads = 1024;
  require(!results.empty(), "its shape rule gives no output");
  require(kernel.empty() || (threads >= 1 && threads <= most_threads), "a block has 1 to {} threads, not {}",
          most_threads, threads);
  in.require_at_most(0, blocks, "the number of blocks must not be negative");
  for (const Type& result : results) {
    require(result.is_tensor() && result.dtype != DType::string, "it cannot give {}", result);
    for (const Dim& size : result.shape) in.require_at_most(0, size, "the size of an output must not be negative");
  }
  return results;
}

}  // namespace ingot
