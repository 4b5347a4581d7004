#include "api/safetensors.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

namespace ingot::api {
namespace {

constexpr size_t length_bytes = sizeof(uint64_t);
constexpr uint64_t most_header_bytes = 100'000'000;

uint64_t header_length(std::span<const std::byte> file) {
  uint64_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  return length;
}

DType dtype_named(const std::string& name) {
  using enum DType;
  static const std::map<std::string, DType> dtypes = {
      {"F64", f64},        {"F32", f32}, {"F16", f16}, {"BF16", bf16}, {"F8_E4M3", f8e4m3},
      {"F8_E5M2", f8e5m2}, {"I64", i64}, {"I32", i32}, {"I16", i16},   {"I8", i8},
      {"U64", u64},        {"U32", u32}, {"U16", u16}, {"U8", u8},     {"BOOL", boolean}};
  if (!dtypes.contains(name)) fail(Fault::unsupported, "its type {} is not one that Ingot reads", quote(name));
  return dtypes.at(name);
}

Tensor read_entry(const nlohmann::json& entry, const SharedBytes& data) {
  const DType dtype = dtype_named(entry.at("dtype").get<std::string>());
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  require(begin <= end && end <= data.bytes.size(), "it lies past the end of the file, which may have been cut short");
  const std::span<const std::byte> bytes = data.bytes.subspan(begin, end - begin);
  Tensor in_place(dtype, entry.at("shape").get<Ints>(), bytes.data(), data.owner);
  require(in_place.byte_count() == std::ssize(bytes), "it is {}, but has {} bytes", in_place.type(), bytes.size());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % (bits_of(dtype) / 8) == 0) return in_place;
  Tensor aligned(dtype, in_place.shape());
  std::ranges::copy(bytes, aligned.bytes().begin());
  return aligned;
}

}  // namespace

bool is_safetensors(std::span<const std::byte> file) {
  return file.size() > length_bytes && header_length(file) <= most_header_bytes && file[length_bytes] == std::byte{'{'};
}

NamedTensors read_safetensors(const SharedBytes& file) {
  const uint64_t length = header_length(file.bytes);
  require(length <= file.bytes.size() - length_bytes, "the safetensors file has been cut short");
  const auto* start = reinterpret_cast<const char*>(file.bytes.data()) + length_bytes;
  const auto header = nlohmann::json::parse(start, start + length, nullptr, false);
  require(header.is_object(), "the header of the safetensors file is not valid JSON");

  NamedTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      tensors[name] = read_entry(entry, {file.owner, file.bytes.subspan(length_bytes + length)});
    } catch (const nlohmann::json::exception&) {
      fail(Fault::invalid, "tensor {} needs a dtype, a shape and two data_offsets", quote(name));
    } catch (const Error& error) {
      throw error.within(text("tensor {}", quote(name)));
    }
  }
  return tensors;
}

}  // namespace ingot::api
