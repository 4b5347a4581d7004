#include "files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "console.hpp"
#include "paths.hpp"

namespace ingot::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

bool write_pieces(const std::string& path, std::initializer_list<std::string_view> pieces) {
  File file(std::fopen(path.c_str(), "wb"));
  if (!file) return false;
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) return false;
  }
  return std::fclose(file.release()) == 0;
}

}  // namespace

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(as_path(path), ignored);
}

bool is_pipe(const std::string& path) {
  std::error_code ignored;
  return fs::is_fifo(as_path(path), ignored);
}

int64_t file_size(const std::string& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(as_path(path), error));
  return error ? 0 : size;
}

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("cannot read {}: {}", quote(path), std::strerror(errno));
  std::string contents;
  contents.reserve(file_size(path));
  std::array<char, 65536> piece = {};
  while (const size_t size = std::fread(piece.data(), 1, piece.size(), file.get())) contents.append(piece.data(), size);
  if (std::ferror(file.get()) != 0) fail("cannot read {}: {}", quote(path), std::strerror(errno));
  return contents;
}

void write_file(const std::string& path, std::initializer_list<std::string_view> pieces) {
  // Renaming over a device or a pipe, such as /dev/stdout, would replace it.
  const bool in_place = exists(path) && !fs::is_regular_file(fs::symlink_status(as_path(path)));
  const std::string draft = in_place ? path : text("{}.{}.tmp", path, getpid());
  without_interruption([&] {
    std::error_code error;
    if (!write_pieces(draft, pieces)) error.assign(errno, std::generic_category());
    if (!error && !in_place) fs::rename(as_path(draft), as_path(path), error);
    if (!error) return;
    if (!in_place) std::remove(draft.c_str());
    fail("cannot write {}: {}", quote(path), error.message());
  });
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(as_path(path), error);
  if (error) fail("cannot make the folder {}: {}", quote(path), error.message());
}

void prepare_to_write(const std::string& path, const std::string& model) {
  const fs::path file = as_path(path);
  if (std::error_code ignored; fs::equivalent(file, as_path(model), ignored)) {
    fail("cannot write {}: the command would overwrite its own model; give another name", quote(path));
  }
  if (fs::is_directory(file) || !file.has_filename()) {
    fail("cannot write {}: expected the name of a file, not of a folder", quote(path));
  }
  if (exists(path)) return;
  const std::string folder = file.has_parent_path() ? path_text(file.parent_path()) : ".";
  make_folder(folder);
  if (access(folder.c_str(), W_OK) != 0) fail("cannot write {}: {}", quote(path), std::strerror(errno));
}

}  // namespace ingot::cli
