#include "plugins/plugin_fields.hpp"

#include <cstring>

#include "network/lowering.hpp"

namespace nvinfer1::library {
namespace {

/// The name, with its zero, and then the data follow it.
struct FieldHeader {
  PluginFieldType type;
  int32_t length;
  uint64_t name_bytes;
  uint64_t data_bytes;
};

size_t field_bytes(PluginFieldType type, int32_t length) {
  constexpr size_t bits[] = {16, 32, 64, 8, 16, 32, 8, 8 * sizeof(Dims), 8, 16, 64, 8, 4, 4};
  static_assert(std::size(bits) == EnumMax<PluginFieldType>());
  require(length >= 0, "a plugin's field has the length ", length);
  return (pick(bits, type) * length + 7) / 8;
}

}  // namespace

std::string pack_fields(const PluginFieldCollection& all) {
  std::string bytes;
  for (int32_t index = 0; index < all.nbFields; ++index) {
    const PluginField& field = all.fields[index];
    const std::string name = or_empty(field.name) + '\0';
    const FieldHeader header = {field.type, field.length, name.size(),
                                field.data ? field_bytes(field.type, field.length) : 0};
    bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(name);
    if (field.data) bytes.append(static_cast<const char*>(field.data), header.data_bytes);
  }
  return bytes;
}

UnpackedFields::UnpackedFields(std::string_view bytes) {
  // Tensors are aligned for any type.
  const auto take = [&](size_t size) {
    require(size <= bytes.size(), "the plugin's fields are cut short");
    const void* copy = storage_.emplace_back(INGOT_UINT8, Shape{static_cast<int64_t>(size)}, bytes.data()).data();
    bytes.remove_prefix(size);
    return copy;
  };
  while (!bytes.empty()) {
    FieldHeader header{};
    std::memcpy(&header, take(sizeof header), sizeof header);
    const auto* name = static_cast<const char*>(take(header.name_bytes));
    const bool is_whole = header.data_bytes == 0 || header.data_bytes == field_bytes(header.type, header.length);
    require(is_whole && header.name_bytes > 0 && name[header.name_bytes - 1] == 0, "the plugin's fields are damaged");
    fields_.emplace_back(name, header.data_bytes > 0 ? take(header.data_bytes) : nullptr, header.type, header.length);
  }
}

}  // namespace nvinfer1::library
