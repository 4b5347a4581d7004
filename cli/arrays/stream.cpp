#include "arrays/stream.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "arrays/bytes.hpp"
#include "files.hpp"

namespace ingot::cli {

Contents Contents::in_memory(std::string_view bytes) {
  Contents contents;
  contents.size_ = bytes.size();
  contents.read_ = [bytes](uint64_t offset, uint64_t size) { return std::string(bytes.substr(offset, size)); };
  return contents;
}

Contents Contents::of_file(const std::string& path) {
  if (is_pipe(path)) fail("{} is a pipe, but it is read more than once: save it to a file", quote(path));
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!*file) fail("cannot read {}: {}", quote(path), std::strerror(errno));
  Contents contents;
  contents.size_ = file_size(path);
  contents.read_ = [file](uint64_t offset, uint64_t size) {
    std::string piece(size, '\0');
    file->seekg(static_cast<std::streamoff>(offset)).read(piece.data(), static_cast<std::streamsize>(size));
    if (!*file) fail("it could not be read to its end");
    return piece;
  };
  return contents;
}

ReadBytes Contents::reader(uint64_t offset, uint64_t size) const {
  require_within(size_, offset, size);
  return [read = read_, offset, end = offset + size](uint64_t wanted) mutable {
    std::string piece = read(offset, std::min(wanted, end - offset));
    offset += piece.size();
    return piece;
  };
}

ArrayStream stream_of(const Tensor& whole) {
  return {whole.shape(), [whole, offset = size_t{0}](const Shape& shape) mutable {
            Tensor piece(whole.type(), shape, static_cast<const char*>(whole.data()) + offset);
            offset += piece.bytes();
            return piece;
          }};
}

}  // namespace ingot::cli
