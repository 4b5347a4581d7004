#include "doctor/pe.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "files.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

/// Reads only the tables, since NVIDIA's DLLs run to a gigabyte. An address is relative to the loaded image.
class PeReader {
 public:
  explicit PeReader(const std::string& path) : file_(path, std::ios::binary) {
    if (!file_) fail("{}", std::strerror(errno));
  }

  PeFile parse() {
    constexpr uint32_t pe_signature = 0x4550;
    constexpr uint16_t wide_magic = 0x20b;
    const uint64_t header = at_offset<uint32_t>(0x3c);
    if (at_offset<uint32_t>(header) != pe_signature) fail("it is not a Windows program or DLL");
    const uint64_t optional_header = header + 24;
    is_wide_ = at_offset<uint16_t>(optional_header) == wide_magic;
    directories_ = optional_header + (is_wide_ ? 112 : 96);
    const uint64_t section_table = optional_header + at_offset<uint16_t>(header + 20);
    const size_t section_count = at_offset<uint16_t>(header + 6);
    if (section_count > most_sections) damaged();
    for (size_t index = 0; index < section_count; ++index) {
      const Section& section = sections_.emplace_back(at_offset<Section>(section_table + index * sizeof(Section)));
      if (section.file_size > 0) at_offset<char>(uint64_t{section.offset} + section.file_size - 1);
    }

    PeFile pe = {machine_name(at_offset<uint16_t>(header + 4)), directory(Directory::managed) != 0};
    read_imports(pe);
    read_exports(pe);
    return pe;
  }

 private:
  enum class Directory : uint8_t { exports = 0, imports = 1, delayed_imports = 13, managed = 14 };

  struct Section {
    std::array<char, 8> name;
    uint32_t size, address, file_size, offset;
    std::array<uint32_t, 4> unused;
  };
  struct ImportEntry {
    uint32_t lookup_table, time, forwarder_chain, name, address_table;
  };
  struct DelayedImportEntry {
    uint32_t attributes, name, module, address_table, lookup_table, bound_table, unload_table, time;
  };
  struct ExportTable {
    uint32_t flags, time, version, name, first_ordinal, address_count, name_count, addresses, names, ordinals;
  };

  static constexpr size_t most_sections = 1024;
  static constexpr size_t most_entries = size_t{1} << 18;
  static constexpr size_t most_name_bytes = size_t{32} << 20;

  [[noreturn]] static void damaged() { fail("it is damaged or cut short; copy or install it again"); }

  static std::string machine_name(uint16_t machine) {
    return machine == 0x8664   ? "x64"
           : machine == 0x14c  ? "32-bit x86"
           : machine == 0xaa64 ? "ARM64"
                               : text("machine {:#x}", machine);
  }

  template <typename T>
  T at_offset(uint64_t offset) {
    T value{};
    if (!file_.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value))
      damaged();
    return value;
  }

  uint64_t offset_of(uint64_t address) const {
    for (const Section& section : sections_) {
      if (address - section.address < section.file_size) return address - section.address + section.offset;
    }
    damaged();
  }

  /// Tables may point into each other without end, so all that is read from them counts against one limit.
  template <typename T>
  T entry(uint64_t table, size_t index) {
    if (++entries_read_ > most_entries) fail("it has more than {} imports and exports", most_entries);
    return at_offset<T>(offset_of(table + index * sizeof(T)));
  }

  std::string name_at(uint64_t address) {
    std::string name;
    file_.seekg(static_cast<std::streamoff>(offset_of(address)));
    for (int letter = file_.get(); letter != 0; letter = file_.get()) {
      if (letter == std::ifstream::traits_type::eof() || ++name_bytes_read_ > most_name_bytes) damaged();
      name += static_cast<char>(letter);
    }
    return name;
  }

  /// 0 if the file has no such table.
  uint32_t directory(Directory which) {
    const auto index = static_cast<uint32_t>(which);
    return index < at_offset<uint32_t>(directories_ - 4) ? at_offset<uint32_t>(directories_ + 8 * index) : 0;
  }

  std::vector<std::string> imported_from(uint32_t lookup_table) {
    std::vector<std::string> names;
    while (const uint64_t item =
               is_wide_ ? entry<uint64_t>(lookup_table, names.size()) : entry<uint32_t>(lookup_table, names.size())) {
      const bool is_ordinal = (item >> (is_wide_ ? 63 : 31)) != 0;
      names.push_back(is_ordinal ? text("#{}", item & 0xffff) : name_at(item + sizeof(uint16_t)));
    }
    return names;
  }

  void read_imports(PeFile& pe) {
    for (uint32_t table = directory(Directory::imports), index = 0; table != 0; ++index) {
      const auto item = entry<ImportEntry>(table, index);
      if (item.name == 0) break;
      pe.imports.push_back(
          {name_at(item.name), imported_from(item.lookup_table != 0 ? item.lookup_table : item.address_table)});
    }
    for (uint32_t table = directory(Directory::delayed_imports), index = 0; table != 0; ++index) {
      const auto item = entry<DelayedImportEntry>(table, index);
      // Without the first attribute, an entry is in the form of the 1990s, with absolute addresses.
      if (item.name == 0 || (item.attributes & 1) == 0) break;
      pe.imports.push_back({name_at(item.name), imported_from(item.lookup_table), true});
    }
  }

  void read_exports(PeFile& pe) {
    const uint32_t address = directory(Directory::exports);
    if (address == 0) return;
    const auto table = entry<ExportTable>(address, 0);
    for (size_t index = 0; index < table.address_count; ++index) {
      if (entry<uint32_t>(table.addresses, index) != 0) pe.exports.insert(text("#{}", table.first_ordinal + index));
    }
    for (size_t index = 0; index < table.name_count; ++index)
      pe.exports.insert(name_at(entry<uint32_t>(table.names, index)));
  }

  std::ifstream file_;
  bool is_wide_ = false;
  uint64_t directories_ = 0;
  std::vector<Section> sections_;
  size_t entries_read_ = 0;
  size_t name_bytes_read_ = 0;
};

}  // namespace

bool is_pe_file(const std::string& path) {
  std::string start(2, '\0');
  return file_size(path) > 0 && std::ifstream(path, std::ios::binary).read(start.data(), 2) && start == "MZ";
}

PeFile read_pe(const std::string& path) try {
  if (!exists(path)) fail("{}", std::strerror(ENOENT));
  if (!is_pe_file(path)) fail("it is not a Windows program or DLL");
  return PeReader(path).parse();
} catch (const std::runtime_error& error) {
  fail("cannot read {}: {}", quote(path), error.what());
}

}  // namespace ingot::cli
