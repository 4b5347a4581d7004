#include "emulator/driver/image.hpp"

#include <cstdlib>

#include "base/text.hpp"

namespace ingot::emulator {
namespace {

/// Ingot tells a cubin from PTX by this.
constexpr std::string_view elf_magic = "\177ELF";
constexpr std::string_view image_title = "// Source for Ingot's GPU emulator, for sm_";
/// A form feed and a name start each file.
constexpr char file_start = '\f';

}  // namespace

std::string Image::write() const {
  std::string result = text("{}{}{}\n", is_cubin ? elf_magic : "", image_title, architecture);
  for (const auto& [name, contents] : files) result += text("{}{}\n{}", file_start, name, contents);
  return result;
}

std::optional<Image> Image::read(std::string_view text) {
  Image image = {.is_cubin = text.starts_with(elf_magic)};
  if (image.is_cubin) text.remove_prefix(elf_magic.size());
  if (!text.starts_with(image_title)) return std::nullopt;
  image.architecture = std::atoi(text.data() + image_title.size());
  for (size_t start = text.find(file_start); start != std::string_view::npos;) {
    const size_t name_end = text.find('\n', start);
    const size_t end = text.find(file_start, name_end);
    image.files.emplace(text.substr(start + 1, name_end - start - 1), text.substr(name_end + 1, end - name_end - 1));
    start = end;
  }
  return image;
}

}  // namespace ingot::emulator
