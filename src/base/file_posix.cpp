#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <system_error>

#include "base/error.hpp"

namespace ingot {
namespace {

[[noreturn]] void fail_to(std::string_view action, const std::string& path, int reason = errno) {
  fail(Fault::file, "cannot {} {}: {}", action, quote(path), std::generic_category().message(reason));
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

/// The live mappings. Dropping the pages of any other memory would zero it.
class Mappings {
 public:
  /// It is never destroyed, since a caller's own static may hold a mapping.
  static Mappings& all() {
    static auto* const mappings = new Mappings;
    return *mappings;
  }

  std::shared_ptr<void> own(void* start, size_t size) {
    std::shared_ptr<void> owner(start, [this, size](void* mapping) {
      const std::lock_guard lock(mutex_);
      sizes_.erase(reinterpret_cast<uintptr_t>(mapping));
      munmap(mapping, size);
    });
    const std::lock_guard lock(mutex_);
    sizes_[reinterpret_cast<uintptr_t>(start)] = size;
    return owner;
  }

  bool contain(std::span<const std::byte> bytes) {
    const auto start = reinterpret_cast<uintptr_t>(bytes.data());
    const std::lock_guard lock(mutex_);
    const auto next = sizes_.upper_bound(start);
    return next != sizes_.begin() && start + bytes.size() <= std::prev(next)->first + std::prev(next)->second;
  }

 private:
  std::mutex mutex_;
  std::map<uintptr_t, size_t> sizes_;
};

struct stat status_of_readable(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) fail_to("open", path);
  if (S_ISDIR(status.st_mode)) fail_to("read", path, EISDIR);
  if (S_ISCHR(status.st_mode)) fail(Fault::file, "cannot read {}: it is a device, not a file", quote(path));
  return status;
}

/// Returns how many bytes there were, which is fewer only at the end of the file.
size_t read_into(const Descriptor& file, const std::string& path, std::span<std::byte> room) {
  size_t size = 0;
  while (size < room.size()) {
    const ssize_t count = read(file.get(), room.data() + size, room.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to("read", path);
    size += std::max<ssize_t>(count, 0);
  }
  return size;
}

std::shared_ptr<std::byte> aligned_bytes(size_t size) {
  constexpr std::align_val_t alignment{64};
  return {static_cast<std::byte*>(operator new(size, alignment)),
          [](std::byte* start) { operator delete(start, alignment); }};
}

/// For pipes and the like, whose size is not known.
SharedBytes read_to_end(const Descriptor& file, const std::string& path) {
  constexpr size_t piece = size_t{1} << 16;
  constexpr size_t limit = size_t{1} << 31;
  std::vector<std::byte> contents;
  size_t size = 0;
  while (size == contents.size()) {
    if (size > limit)
      fail(Fault::file, "cannot read {}: a pipe may hold at most 2 GiB; save its contents to a file", quote(path));
    contents.resize(size + piece);
    size += read_into(file, path, std::span(contents).subspan(size));
  }
  const std::shared_ptr<std::byte> copy = aligned_bytes(size);
  std::copy_n(contents.data(), size, copy.get());
  return {copy, {copy.get(), size}};
}

SharedBytes copy_to_memory(const Descriptor& file, const std::string& path, size_t size) {
  const std::shared_ptr<std::byte> copy = aligned_bytes(size);
  return {copy, {copy.get(), read_into(file, path, {copy.get(), size})}};
}

/// Maps a copy that has no name, so that nothing else can change it. Gives nothing if there is no room for one.
/// Unlike /tmp, /var/tmp is on a disk.
std::optional<SharedBytes> copy_to_temporary_file(const Descriptor& file, off_t size) {
  // Writing past this limit raises a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size) return std::nullopt;
  std::string name = environment("TMPDIR").value_or("/var/tmp") + "/ingot-XXXXXX";
  const Descriptor copy(mkostemp(name.data(), O_CLOEXEC));
  if (copy.get() < 0 || unlink(name.c_str()) != 0) return std::nullopt;
  if (fallocate(copy.get(), 0, 0, size) != 0 && errno != EOPNOTSUPP) return std::nullopt;
  for (off_t done = 0; done < size;) {
    if (sendfile(copy.get(), file.get(), &done, size - done) <= 0) return std::nullopt;
  }
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, copy.get(), 0);
  if (start == MAP_FAILED) return std::nullopt;
  return SharedBytes{Mappings::all().own(start, size),
                     {static_cast<const std::byte*>(start), static_cast<size_t>(size)}};
}

void write_contents(const Descriptor& file, const std::string& path,
                    const std::function<void(const WriteBytes&)>& contents) {
  contents([&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(file.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail_to("write", path);
      bytes = bytes.subspan(std::max<ssize_t>(count, 0));
    }
  });
}

/// The file that `path` leads to, so that writing through a symbolic link keeps the link.
std::string follow_links(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> target(realpath(path.c_str(), nullptr), &std::free);
  return target ? target.get() : path;
}

/// Makes a file beside `path`, under a name that no other thread or process has.
int create_beside(const std::string& path, std::string& name) {
  static std::atomic<uint64_t> serial = 0;
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  while (true) {
    name = text("{}.ingot-{}-{}.tmp", folder, getpid(), serial++);
    const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 || errno != EEXIST) return file;
  }
}

}  // namespace

SharedBytes read_file(const std::string& path) {
  constexpr off_t worth_paging_out = off_t{4} << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const struct stat before = status_of_readable(file, path);
  if (!S_ISREG(before.st_mode) || before.st_size == 0) return read_to_end(file, path);

  std::optional<SharedBytes> copy;
  if (before.st_size >= worth_paging_out) copy = copy_to_temporary_file(file, before.st_size);
  if (!copy) copy = copy_to_memory(file, path, before.st_size);
  const struct stat after = status_of_readable(file, path);
  if (after.st_size != before.st_size || after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec) {
    fail(Fault::file, "cannot read {}: it was being written at the same time; try again", quote(path));
  }
  return *copy;
}

std::vector<std::byte> read_file_start(const std::string& path, size_t size) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  status_of_readable(file, path);
  std::vector<std::byte> start(size);
  start.resize(read_into(file, path, start));
  return start;
}

void evict_pages(std::span<const std::byte> bytes) {
  constexpr size_t worth_a_call = size_t{1} << 17;
  if (bytes.size() < worth_a_call || !Mappings::all().contain(bytes)) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data()) - into_page, into_page + bytes.size(), MADV_DONTNEED);
}

void write_file(const std::string& path, const std::function<void(const WriteBytes&)>& contents) {
  struct stat old{};
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    // A rename would put a plain file in the place of a pipe, or of /dev/null.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0) fail_to("write", path);
    write_contents(file, path, contents);
    return;
  }

  const std::string target = follow_links(path);
  std::string temporary;
  const Descriptor file(create_beside(target, temporary));
  if (file.get() < 0) fail_to("write", path);
  try {
    if (replaces) fchmod(file.get(), old.st_mode & 0777);
    write_contents(file, path, contents);
    // The old contents must not go before the new ones are on the disk.
    if (replaces && fsync(file.get()) != 0 && errno != EINVAL) fail_to("write", path);
    if (std::rename(temporary.c_str(), target.c_str()) != 0) fail_to("write", path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

bool is_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), &closedir);
  if (!folder) return names;
  while (const dirent* entry = readdir(folder.get())) {  // NOLINT(concurrency-mt-unsafe): the stream is not shared
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

void make_folder(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), 0777) == 0) continue;
    const int reason = errno;
    struct stat status{};
    if (stat(folder.c_str(), &status) != 0) fail_to("make the folder", path, reason);
    if (!S_ISDIR(status.st_mode)) fail_to("make the folder", path, ENOTDIR);
  }
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Ingot never changes the environment
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace ingot
