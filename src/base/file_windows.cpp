#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/windows.hpp"

namespace ingot {
namespace {

[[noreturn]] void fail_to(std::string_view action, const std::string& path, DWORD code = GetLastError()) {
  fail(Fault::file, "cannot {} {}: {}", action, quote(path), windows::reason_for(code));
}

/// In the form that may be longer than 260 characters. A device, such as NUL, starts with \\.\ instead.
std::wstring native(const std::string& path) {
  const std::wstring full = windows::full_path(path);
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

/// Others may read, rename and delete the file meanwhile, as they may on POSIX.
class OpenFile {
 public:
  OpenFile(const std::wstring& path, DWORD access, DWORD disposition, DWORD flags = FILE_ATTRIBUTE_NORMAL)
      : handle_(CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            disposition, flags, nullptr)),
        error_(handle_ == INVALID_HANDLE_VALUE ? GetLastError() : ERROR_SUCCESS) {}
  ~OpenFile() {
    if (error_ == ERROR_SUCCESS) CloseHandle(handle_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  HANDLE get() const { return handle_; }
  DWORD error() const { return error_; }

 private:
  HANDLE handle_;
  DWORD error_;
};

bool is_folder(const std::wstring& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

void write_contents(const OpenFile& file, const std::string& path,
                    const std::function<void(const WriteBytes&)>& contents) {
  if (file.error() != ERROR_SUCCESS) fail_to("write", path, file.error());
  contents([&](std::span<const std::byte> bytes) {
    for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
      if (!WriteFile(file.get(), bytes.data(), std::min<size_t>(bytes.size(), 1 << 26), &count, nullptr))
        fail_to("write", path);
    }
  });
}

/// The file that `path` leads to, so that writing through a symbolic link keeps the link.
std::wstring follow_links(const std::wstring& path) {
  const OpenFile file(path, 0, OPEN_EXISTING);
  const std::wstring target = windows::fetch_text([&](wchar_t* buffer, DWORD size) {
    return file.error() == ERROR_SUCCESS ? GetFinalPathNameByHandleW(file.get(), buffer, size, 0) : 0;
  });
  return target.empty() ? path : target;
}

/// A name beside `path` that no file has, and that no other thread or process will choose.
std::wstring name_beside(const std::wstring& path) {
  static std::atomic<uint64_t> serial = 0;
  while (true) {
    std::wstring name = path.substr(0, path.rfind(L'\\') + 1) +
                        windows::widen(text(".ingot-{}-{}.tmp", GetCurrentProcessId(), serial++));
    if (GetFileAttributesW(name.c_str()) == INVALID_FILE_ATTRIBUTES) return name;
  }
}

/// A file that another process has open cannot be replaced, but it can be moved aside, and deleted once it is closed.
void replace_file(const std::wstring& fresh, const std::wstring& target, const std::string& path) {
  if (MoveFileExW(fresh.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)) return;
  const DWORD refusal = GetLastError();
  const std::wstring aside = name_beside(target);
  const bool is_protected =
      (GetFileAttributesW(target.c_str()) & (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY)) != 0;
  if (is_protected || !MoveFileExW(target.c_str(), aside.c_str(), 0)) fail_to("write", path, refusal);
  if (!MoveFileExW(fresh.c_str(), target.c_str(), 0)) {
    MoveFileExW(aside.c_str(), target.c_str(), 0);
    fail_to("write", path, refusal);
  }
  const OpenFile doomed(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
}

void require_readable(const OpenFile& file, const std::string& path) {
  if (is_folder(native(path))) fail(Fault::file, "cannot read {}: it is a folder", quote(path));
  if (file.error() != ERROR_SUCCESS) fail_to("open", path, file.error());
  if (GetFileType(file.get()) != FILE_TYPE_DISK)
    fail(Fault::file, "cannot read {}: it is a device or a pipe, not a file", quote(path));
}

/// Returns how many bytes there were, which is fewer only at the end of the file.
size_t read_into(const OpenFile& file, const std::string& path, std::span<std::byte> room) {
  size_t size = 0;
  for (DWORD count = 1; count > 0 && size < room.size(); size += count) {
    if (!ReadFile(file.get(), room.data() + size, std::min<size_t>(room.size() - size, 1 << 26), &count, nullptr))
      fail_to("read", path);
  }
  return size;
}

/// The file's size, and when it was last written.
std::pair<uint64_t, uint64_t> version_of(const OpenFile& file, const std::string& path) {
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!GetFileInformationByHandle(file.get(), &facts)) fail_to("read", path);
  return {uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
          uint64_t{facts.ftLastWriteTime.dwHighDateTime} << 32 | facts.ftLastWriteTime.dwLowDateTime};
}

}  // namespace

SharedBytes read_file(const std::string& path) {
  const OpenFile file(native(path), GENERIC_READ, OPEN_EXISTING);
  require_readable(file, path);
  const auto version = version_of(file, path);
  const uint64_t size = version.first;
  if (size == 0) return {};

  // The paging file backs a mapping of no file.
  const HANDLE mapping =
      CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, size >> 32, static_cast<DWORD>(size), nullptr);
  if (mapping == nullptr) fail_to("find memory for", path);
  auto* const start = static_cast<std::byte*>(MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0));
  const DWORD code = GetLastError();
  CloseHandle(mapping);
  if (start == nullptr) fail_to("find memory for", path, code);
  SharedBytes copy = {{start, UnmapViewOfFile}, {start, size}};
  if (read_into(file, path, {start, size}) != size || version_of(file, path) != version)
    fail(Fault::file, "cannot read {}: it was being written at the same time; try again", quote(path));
  evict_pages(copy.bytes);
  return copy;
}

std::vector<std::byte> read_file_start(const std::string& path, size_t size) {
  const OpenFile file(native(path), GENERIC_READ, OPEN_EXISTING);
  require_readable(file, path);
  std::vector<std::byte> start(size);
  start.resize(read_into(file, path, start));
  return start;
}

void evict_pages(std::span<const std::byte> bytes) {
  constexpr size_t worth_a_call = size_t{1} << 17;
  MEMORY_BASIC_INFORMATION region{};
  if (bytes.size() < worth_a_call || VirtualQuery(bytes.data(), &region, sizeof region) == 0) return;
  // Unlocking pages that are not locked takes them out of the working set.
  if (region.Type == MEM_MAPPED) VirtualUnlock(const_cast<std::byte*>(bytes.data()), bytes.size());
}

void write_file(const std::string& path, const std::function<void(const WriteBytes&)>& contents) {
  const std::wstring name = native(path);
  if (name.starts_with(LR"(\\.\)")) return write_contents({name, GENERIC_WRITE, OPEN_EXISTING}, path, contents);

  const std::wstring target = follow_links(name);
  const std::wstring temporary = name_beside(target);
  try {
    {
      const OpenFile file(temporary, GENERIC_WRITE, CREATE_NEW);
      write_contents(file, path, contents);
      // The old contents must not go before the new ones are on the disk.
      if (is_file(path) && !FlushFileBuffers(file.get())) fail_to("write", path);
    }
    replace_file(temporary, target, path);
  } catch (...) {
    DeleteFileW(temporary.c_str());
    throw;
  }
}

bool is_file(const std::string& path) {
  const DWORD attributes = GetFileAttributesW(native(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  WIN32_FIND_DATAW entry{};
  const HANDLE search = FindFirstFileW(native(path + "/*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return names;
  const std::shared_ptr<void> owner(search, FindClose);
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") names.push_back(windows::narrow(name));
  } while (FindNextFileW(search, &entry));
  std::sort(names.begin(), names.end());
  return names;
}

void make_folder(const std::string& path) {
  const std::wstring name = native(path);
  // The first few parts name a drive or a share, and cannot be made. Only the last failure counts.
  DWORD code = ERROR_SUCCESS;
  for (size_t end = 0; end != std::wstring::npos && !is_folder(name);) {
    end = name.find(L'\\', end + 1);
    if (!CreateDirectoryW(name.substr(0, end).c_str(), nullptr)) code = GetLastError();
  }
  if (!is_folder(name)) fail_to("make the folder", path, code);
}

}  // namespace ingot
