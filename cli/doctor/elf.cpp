#include "doctor/elf.hpp"

#include <elf.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

#include "files.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

/// Follows the program headers, as the loader does: section headers may have been stripped.
class ElfReader {
 public:
  explicit ElfReader(const std::string& path) : size_(file_size(path)) {
    if (!exists(path)) fail("{}", std::strerror(ENOENT));
    if (size_ < sizeof(Elf64_Ehdr)) fail("it is not an ELF program or library");
    file_.open(path, std::ios::binary);
    if (!file_) fail("{}", std::strerror(errno));
    header_ = read<Elf64_Ehdr>(0);
  }

  const Elf64_Ehdr& header() const { return header_; }

  ElfFile parse() {
    const std::string_view ident(reinterpret_cast<const char*>(header_.e_ident), EI_NIDENT);
    if (ident.starts_with("#!")) fail("it is a script; give the program or library that it uses");
    if (!ident.starts_with(ELFMAG)) fail("it is not an ELF program or library");
    if (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB) {
      fail("it is a 32-bit or big-endian file, and only little-endian 64-bit ones can be read");
    }
    ElfFile elf = {.machine = header_.e_machine};
    segments_ = read<Elf64_Phdr>(header_.e_phoff, header_.e_phnum);
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD) check_range(segment.p_offset, segment.p_filesz, 1);
      if (segment.p_type == PT_INTERP) elf.interpreter = read_text(segment.p_offset, segment.p_filesz).c_str();
      if (segment.p_type == PT_DYNAMIC)
        entries_ = read<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
    }
    entries_.erase(std::ranges::find(entries_, DT_NULL, &Elf64_Dyn::d_tag), entries_.end());
    if (!entry(DT_STRTAB)) return elf;

    strings_ = read_text(table(DT_STRTAB), entry(DT_STRSZ).value_or(0));
    for (const Elf64_Dyn& item : entries_) {
      if (item.d_tag == DT_NEEDED) elf.needed.push_back(string_at(item.d_un.d_val));
      if (item.d_tag == DT_SONAME) elf.soname = string_at(item.d_un.d_val);
      if (item.d_tag == DT_RPATH) elf.rpath = string_at(item.d_un.d_val);
      if (item.d_tag == DT_RUNPATH) elf.runpath = string_at(item.d_un.d_val);
    }
    read_symbols(elf);
    return elf;
  }

 private:
  [[noreturn]] static void damaged() { fail("it is damaged or cut short; copy or install it again"); }

  void check_range(uint64_t offset, uint64_t count, size_t item_size) const {
    if (offset > size_ || count > (size_ - offset) / item_size) damaged();
  }

  template <typename T>
  std::vector<T> read(uint64_t offset, uint64_t count) {
    check_range(offset, count, sizeof(T));
    spend(count * sizeof(T));
    std::vector<T> items(count);
    file_.seekg(static_cast<std::streamoff>(offset));
    if (!file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)))) damaged();
    return items;
  }

  template <typename T>
  T read(uint64_t offset) {
    return read<T>(offset, 1).front();
  }

  std::string read_text(uint64_t offset, uint64_t size) {
    const std::vector<char> bytes = read<char>(offset, size);
    return {bytes.begin(), bytes.end()};
  }

  /// Tables that point into themselves could otherwise ask for far more than the file holds.
  void spend(uint64_t bytes) {
    spent_ += bytes;
    if (spent_ > 8 * size_) damaged();
  }

  std::optional<uint64_t> entry(int64_t tag) const {
    const auto found = std::ranges::find(entries_, tag, &Elf64_Dyn::d_tag);
    return found == entries_.end() ? std::nullopt : std::optional(found->d_un.d_val);
  }

  /// The offset in the file of the table whose address an entry holds.
  uint64_t table(int64_t tag) const {
    const std::optional<uint64_t> address = entry(tag);
    for (const Elf64_Phdr& segment : segments_) {
      if (address && segment.p_type == PT_LOAD && *address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (*address - segment.p_vaddr);
      }
    }
    damaged();
  }

  std::string string_at(uint64_t offset) {
    if (offset >= strings_.size()) damaged();
    std::string result = strings_.c_str() + offset;
    spend(result.size());
    return result;
  }

  /// No entry holds it. The hash table covers the defined symbols, and relocations name the undefined ones.
  uint64_t symbol_count() {
    if (entry(DT_HASH)) return read<uint32_t>(table(DT_HASH) + 4);
    uint64_t count = entry(DT_GNU_HASH) ? hashed_symbol_count() : 0;
    for (const auto& [start, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
      if (entry(size).value_or(0) == 0) continue;
      for (const Elf64_Rela& relocation : read<Elf64_Rela>(table(start), *entry(size) / sizeof(Elf64_Rela))) {
        count = std::max(count, ELF64_R_SYM(relocation.r_info) + 1);
      }
    }
    return count;
  }

  uint64_t hashed_symbol_count() {
    struct Header {
      uint32_t buckets, first_symbol, filter_words, shift;
    };
    const auto header = read<Header>(table(DT_GNU_HASH));
    const uint64_t buckets = table(DT_GNU_HASH) + sizeof(Header) + uint64_t{8} * header.filter_words;
    uint64_t last = 0;
    for (const uint64_t start : read<uint32_t>(buckets, header.buckets)) last = std::max(last, start);
    if (last < header.first_symbol) return header.first_symbol;
    const uint64_t chains = buckets + uint64_t{4} * header.buckets;
    while (read<uint32_t>(chains + 4 * (last - header.first_symbol)) % 2 == 0) ++last;
    return last + 1;
  }

  /// Visits a list in which each record holds the distance to the next.
  template <typename Record>
  void walk(uint64_t offset, uint32_t Record::* next, const auto& visit) {
    while (true) {
      const auto record = read<Record>(offset);
      visit(record, offset);
      if (record.*next == 0) return;
      offset += record.*next;
    }
  }

  std::map<uint16_t, std::string> read_version_names() {
    std::map<uint16_t, std::string> names;
    if (entry(DT_VERDEF)) {
      walk(table(DT_VERDEF), &Elf64_Verdef::vd_next, [&](const Elf64_Verdef& version, uint64_t offset) {
        if ((version.vd_flags & VER_FLG_BASE) != 0) return;
        names[version.vd_ndx] = string_at(read<Elf64_Verdaux>(offset + version.vd_aux).vda_name);
      });
    }
    if (entry(DT_VERNEED)) {
      walk(table(DT_VERNEED), &Elf64_Verneed::vn_next, [&](const Elf64_Verneed& library, uint64_t offset) {
        walk(offset + library.vn_aux, &Elf64_Vernaux::vna_next,
             [&](const Elf64_Vernaux& version, uint64_t) { names[version.vna_other] = string_at(version.vna_name); });
      });
    }
    return names;
  }

  void read_symbols(ElfFile& elf) {
    constexpr uint16_t without_hidden_bit = 0x7fff;
    const uint64_t count = symbol_count();
    if (count == 0) return;
    const std::vector<Elf64_Sym> symbols = read<Elf64_Sym>(table(DT_SYMTAB), count);
    const auto versions = entry(DT_VERSYM) ? read<uint16_t>(table(DT_VERSYM), count) : std::vector<uint16_t>(count);
    std::map<uint16_t, std::string> version_names = read_version_names();
    for (size_t index = 0; index < count; ++index) {
      const bool is_defined = symbols[index].st_shndx != SHN_UNDEF;
      const int binding = ELF64_ST_BIND(symbols[index].st_info);
      if (binding == STB_LOCAL || (binding == STB_WEAK && !is_defined)) continue;
      const std::string& version = version_names[versions[index] & without_hidden_bit];
      spend(version.size());
      (is_defined ? elf.defined : elf.undefined).push_back({string_at(symbols[index].st_name), version});
    }
  }

  std::ifstream file_;
  uint64_t size_;
  uint64_t spent_ = 0;
  Elf64_Ehdr header_ = {};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> entries_;
  std::string strings_;
};

}  // namespace

bool suits_machine(const std::string& path, uint16_t machine) try {
  const Elf64_Ehdr header = ElfReader(path).header();
  const bool is_elf = std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  return !is_elf || (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == machine);
} catch (const std::runtime_error&) {
  // The loader stops at a broken file too, rather than look further.
  return exists(path);
}

ElfFile read_elf(const std::string& path) try {
  return ElfReader(path).parse();
} catch (const std::runtime_error& error) {
  fail("cannot read {}: {}", quote(path), error.what());
}

}  // namespace ingot::cli
